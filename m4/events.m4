# OP_EVENTS: libpfm4, which has no pkg-config file. Defines HAVE_PFM and PFM_LIBS.
AC_DEFUN([OP_EVENTS], [
AC_ARG_WITH([libpfm],
  [AS_HELP_STRING([--with-libpfm],
    [get the events of CPUs that have no table from libpfm4 (default: if found)])],
  [op_wanted=$withval], [op_wanted=check])
PFM_LIBS=
AS_IF([test "x$op_wanted" != xno],
  [AC_CHECK_HEADER([perfmon/pfmlib.h],
    [AC_CHECK_LIB([pfm], [pfm_get_os_event_encoding], [PFM_LIBS=-lpfm])])])
AS_IF([test -n "$PFM_LIBS"], [AC_DEFINE([HAVE_PFM], [1], [Define to use libpfm4.])],
  [test "x$op_wanted" != xno && test "x$op_wanted" != xcheck],
  [AC_MSG_ERROR([--with-libpfm needs libpfm4-dev or libpfm-devel])])
AC_SUBST([PFM_LIBS])
])
