# OP_SANITIZERS: SANITIZER_FLAGS, for the tests of untrusted input. Empty if they do not work here.
AC_DEFUN([OP_SANITIZERS], [
SANITIZER_FLAGS='-fsanitize=address,undefined -fno-sanitize-recover=all -DOP_HAS_SANITIZERS'
SANITIZER_FLAGS="$SANITIZER_FLAGS -fno-inline" # or instrumented templates take minutes to compile
AC_MSG_CHECKING([for sanitizers])
op_saved_CXXFLAGS=$CXXFLAGS
CXXFLAGS="$CXXFLAGS $SANITIZER_FLAGS"
AC_RUN_IFELSE([AC_LANG_PROGRAM()], [], [SANITIZER_FLAGS=], [SANITIZER_FLAGS=])
CXXFLAGS=$op_saved_CXXFLAGS
AC_MSG_RESULT([${SANITIZER_FLAGS:-no}])
AC_SUBST([SANITIZER_FLAGS])
])
