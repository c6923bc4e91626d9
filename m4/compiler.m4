# OP_COMPILER: C++20, and the warnings that the code is kept free of.
AC_DEFUN([OP_COMPILER], [
CXX="$CXX -std=gnu++20"
AC_MSG_CHECKING([whether $CXX compiles C++20])
AC_COMPILE_IFELSE(
  [AC_LANG_PROGRAM([[#include <span>]], [[return int(std::span<int>().size());]])],
  [AC_MSG_RESULT([yes])],
  [AC_MSG_RESULT([no])
   AC_MSG_ERROR([a C++20 compiler is needed: GCC 12, Clang 14 or newer])])

AC_ARG_ENABLE([werror],
  [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
WARNING_FLAGS="-Wall -Wextra -Wconversion -Wno-missing-field-initializers"
AS_IF([test "x$enable_werror" = xyes], [WARNING_FLAGS="$WARNING_FLAGS -Werror"])
AC_SUBST([WARNING_FLAGS])
])
