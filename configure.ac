AC_PREREQ([2.69])
AC_INIT([Everprof], [0.1.0], [], [everprof])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_SRCDIR([daemon/main.c])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AC_SUBST([ARFLAGS], [cr])
AM_PROG_AR
AC_PROG_RANLIB

dnl EVERPROF_NEED(VARIABLE, HEADER, LIBRARY, FUNCTION, DEBIAN PACKAGE)
AC_DEFUN([EVERPROF_NEED], [
	found=no
	AC_CHECK_HEADER([$2], [AC_CHECK_LIB([$3], [$4], [found=yes])])
	AS_IF([test $found = no], [missing="$missing $5"])
	AC_SUBST([$1_LIBS], [-l$3])])

missing=
EVERPROF_NEED([POPT], [popt.h], [popt], [poptGetContext], [libpopt-dev])
EVERPROF_NEED([ZLIB], [zlib.h], [z], [crc32_z], [zlib1g-dev])
EVERPROF_NEED([NETTLE], [nettle/sha2.h], [nettle], [nettle_sha256_init], [nettle-dev])
EVERPROF_NEED([ELF], [gelf.h], [elf], [elf_begin], [libelf-dev])
EVERPROF_NEED([DW], [elfutils/libdw.h], [dw], [dwarf_get_units], [libdw-dev])
EVERPROF_NEED([BFD], [bfd.h], [bfd], [bfd_openr_iovec], [binutils-dev])
EVERPROF_NEED([OPCODES], [dis-asm.h], [opcodes], [disassemble_free_target], [binutils-dev])
EVERPROF_NEED([SECCOMP], [seccomp.h], [seccomp], [seccomp_init], [libseccomp-dev])

dnl Debian keeps libiberty's headers in a directory of their own.
AC_CHECK_HEADERS([libiberty/demangle.h],
	[demangle_h=libiberty/demangle.h], [demangle_h=demangle.h])
EVERPROF_NEED([IBERTY], [$demangle_h], [iberty], [cplus_demangle], [libiberty-dev])
AC_DEFINE([HAVE_DECL_BASENAME], [1], [Keeps libiberty's header from declaring it again.])

AS_IF([test -n "$missing"], [AC_MSG_ERROR([libraries are missing. On Debian, run:
    apt-get install$missing])])

AC_CHECK_DECL([dis_style_text],
	[AC_DEFINE([HAVE_STYLED_DISASSEMBLER], [1], [libopcodes is of binutils 2.39 or later.])],
	[], [#include <dis-asm.h>])

AC_CHECK_LIB([cmocka], [_cmocka_run_group_tests], [have_cmocka=yes],
	[AC_MSG_NOTICE(['make check' has no tests without libcmocka-dev])])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make the compiler's warnings errors])])
AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_werror" = yes], [CHECK_CFLAGS=-Werror])
AS_IF([test "$enable_sanitizers" = yes],
	[CHECK_CFLAGS="$CHECK_CFLAGS -fsanitize=address,undefined -fno-sanitize-recover=all"
	 CHECK_CFLAGS="$CHECK_CFLAGS -fno-omit-frame-pointer"],
	[AC_COMPILE_IFELSE([AC_LANG_SOURCE([[
#if defined _FORTIFY_SOURCE || !defined __OPTIMIZE__
#error
#endif]])], [CHECK_CFLAGS="$CHECK_CFLAGS -D_FORTIFY_SOURCE=2"])])
AC_SUBST([CHECK_CFLAGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
