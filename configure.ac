AC_PREREQ([2.69])
AC_INIT([Everprof], [0.1.0], [], [everprof])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([daemon/service/main.c])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

dnl With the sanitizers, this compiles in half the time, and their reports still have lines.
AS_IF([test "$enable_sanitizers" = yes], [: "${CFLAGS=-O1 -g1}"])
AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AC_SUBST([ARFLAGS], [cr])
AM_PROG_AR
AC_PROG_RANLIB

dnl The checks name Debian's packages, and this file knows what other systems call them.
. "$srcdir/packaging/dependencies.sh"
missing=
AC_DEFUN([EVERPROF_STOP_IF_MISSING], [AS_IF([test -n "$missing"],
	[AC_MSG_ERROR([libraries are missing. As root, run:
    $(install_command) $(package_names $missing)])])])

m4_include([m4/system.m4])
m4_include([m4/libraries.m4])

dnl The unit tests check our unwind tables against libdw's reading of the same files.
AC_CHECK_LIB([cmocka], [_cmocka_run_group_tests], [AC_CHECK_LIB([dw], [dwarf_getcfi_elf], [have_cmocka=yes])])
AS_IF([test "$have_cmocka" != yes],
	[AC_MSG_NOTICE(['make check' has no tests without cmocka's headers])])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_ARG_ENABLE([oprofile-commands],
	[AS_HELP_STRING([--disable-oprofile-commands], [do not install opreport, operf and their kin])])
AM_CONDITIONAL([OPROFILE_COMMANDS], [test "$enable_oprofile_commands" != no])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make the compiler's warnings errors])])
AC_ARG_ENABLE([sanitizers],
	[AS_HELP_STRING([--enable-sanitizers@<:@=thread@:>@], [build with ASan and UBSan, or with TSan])])
AS_IF([test "$enable_werror" = yes], [CHECK_CFLAGS=-Werror])
AS_IF([test "$enable_sanitizers" = yes],
	[CHECK_CFLAGS="$CHECK_CFLAGS -fsanitize=address,undefined -fno-sanitize-recover=all"
	 CHECK_CFLAGS="$CHECK_CFLAGS -fno-omit-frame-pointer"],
	[test "$enable_sanitizers" = thread], [CHECK_CFLAGS="$CHECK_CFLAGS -fsanitize=thread"],
	[AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#if defined _FORTIFY_SOURCE || !defined __OPTIMIZE__
#error
#endif]])], [CHECK_CFLAGS="$CHECK_CFLAGS -D_FORTIFY_SOURCE=2"])])
AC_SUBST([CHECK_CFLAGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
