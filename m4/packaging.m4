# OP_FOLDER(NAME, DEFAULT, CONDITIONAL, HELP): --with-NAME=DIR moves it, and --without-NAME leaves
# its files out.
AC_DEFUN([OP_FOLDER], [
AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1=DIR], [$4])], [$1=$withval], [$1=yes])
AS_IF([test "x$$1" = xyes], [$1='$2'])
AC_SUBST([$1])
AM_CONDITIONAL([$3], [test "x$$1" != xno])
])

AC_DEFUN([OP_PACKAGING], [
OP_FOLDER([systemdsystemunitdir], [${prefix}/lib/systemd/system], [WITH_SYSTEMD],
  [where the systemd unit goes])
OP_FOLDER([bashcompletiondir], [${datadir}/bash-completion/completions], [WITH_COMPLETION],
  [where bash's completions go])
AC_ARG_WITH([dkms], [AS_HELP_STRING([--with-dkms], [install the module's source in PREFIX/src])])
AM_CONDITIONAL([WITH_DKMS], [test "x$with_dkms" = xyes])

# The programs must find each other under the names that they are installed with.
op_transform=$(printf '%s\n' "$program_transform_name" | $SED 's/\$\$/$/g')
# OProfile keeps its own event tables under that name.
AC_SUBST([data_folder], [$(echo oprofile | $SED "$op_transform")])
# And its own opagent.h.
AS_IF([test "$data_folder" = oprofile], [include_folder=], [include_folder=/$data_folder])
AC_SUBST([include_folder])
op_name=
op_plugins=$($SED -n 's|^plugin_PROGRAMS += bin/||p' "$srcdir/oprofiled/local.mk")
for op_program in ophelp oprofiled $op_plugins; do
  op_name="$op_name{\"$op_program\", \"$(echo $op_program | $SED "$op_transform")\"},"
done
AC_DEFINE_UNQUOTED([OP_INSTALLED_NAMES], [$op_name], [Pairs of a program and its installed name.])
])
