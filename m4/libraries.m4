dnl The libraries that Everprof links.

dnl EVERPROF_NEED(VARIABLE, HEADER, LIBRARY, FUNCTION, DEBIAN PACKAGE, [LIBRARIES THAT IT USES])
AC_DEFUN([EVERPROF_NEED], [
	found=no
	AC_CHECK_HEADER([$2], [AC_CHECK_LIB([$3], [$4], [found=yes], [], [$6])])
	AS_IF([test $found = no], [missing="$missing $5"])
	AC_SUBST([$1_LIBS], [-l$3])])

EVERPROF_NEED([POPT], [popt.h], [popt], [poptGetContext], [libpopt-dev])
EVERPROF_NEED([ZLIB], [zlib.h], [z], [crc32_z], [zlib1g-dev])
EVERPROF_NEED([NETTLE], [nettle/sha2.h], [nettle], [nettle_sha256_init], [nettle-dev])
EVERPROF_NEED([ELF], [gelf.h], [elf], [elf_begin], [libelf-dev])
EVERPROF_NEED([LZMA], [lzma.h], [lzma], [lzma_stream_decoder], [liblzma-dev])
EVERPROF_NEED([ZSTD], [zstd.h], [zstd], [ZSTD_decompressStream], [libzstd-dev])
dnl Fedora and RHEL link libbfd statically, and Fedora does not say that it uses libzstd.
AS_IF([test $found = yes], [bfd_uses=-lzstd])
EVERPROF_NEED([BFD], [bfd.h], [bfd], [bfd_openr_iovec], [binutils-dev], [$bfd_uses])
EVERPROF_NEED([OPCODES], [dis-asm.h], [opcodes], [disassembler], [binutils-dev], [$bfd_uses])
EVERPROF_NEED([SECCOMP], [seccomp.h], [seccomp], [seccomp_init], [libseccomp-dev])

dnl Debian keeps libiberty's headers in a directory of their own.
AC_CHECK_HEADERS([libiberty/demangle.h],
	[demangle_h=libiberty/demangle.h], [demangle_h=demangle.h])
EVERPROF_NEED([IBERTY], [$demangle_h], [iberty], [cplus_demangle], [libiberty-dev])
AC_DEFINE([HAVE_DECL_BASENAME], [1], [Keeps libiberty's header from declaring it again.])

dnl Only DWARF's constants come from this package.
AC_CHECK_HEADER([dwarf.h], [], [missing="$missing libdw-dev"])
dnl Only the relay and the page's server load this one.
AC_CHECK_HEADER([microhttpd.h], [], [missing="$missing libmicrohttpd-dev"])
EVERPROF_STOP_IF_MISSING

EVERPROF_CONSTANT([DW_SECT_INFO], [dwarf.h], [1])
EVERPROF_CONSTANT([DW_SECT_ABBREV], [dwarf.h], [3])
EVERPROF_CONSTANT([DW_SECT_STR_OFFSETS], [dwarf.h], [6])
EVERPROF_CONSTANT([DW_SECT_RNGLISTS], [dwarf.h], [8])
EVERPROF_CONSTANT([MHD_HTTP_CONTENT_TOO_LARGE], [microhttpd.h], [413])
EVERPROF_CONSTANT([MHD_HTTP_UNPROCESSABLE_CONTENT], [microhttpd.h], [422])

dnl Debian's usual libopcodes knows only this machine's instructions.
AC_CHECK_LIB([opcodes-multiarch], [disassembler],
	[BFD_LIBS=-lbfd-multiarch OPCODES_LIBS=-lopcodes-multiarch],
	[AS_IF([test -e /etc/debian_version],
		[AC_MSG_NOTICE([other machines' instructions need binutils-multiarch-dev])])])

AC_CHECK_DECLS([disassemble_free_target], [], [], [#include <dis-asm.h>])
AC_CHECK_DECL([dis_style_text],
	[AC_DEFINE([HAVE_STYLED_DISASSEMBLER], [1], [libopcodes is of binutils 2.39 or later.])],
	[], [#include <dis-asm.h>])

dnl It is loaded only when it is used, because it brings dozens of libraries with it.
AC_ARG_WITH([debuginfod],
	[AS_HELP_STRING([--without-debuginfod], [never fetch debug files and sources])])
AS_IF([test "$with_debuginfod" != no],
	[AC_CHECK_HEADERS([elfutils/debuginfod.h], [],
		[AS_IF([test "$with_debuginfod" = yes],
			[AC_MSG_ERROR([--with-debuginfod needs $(package_names libdebuginfod-dev)])],
			[AC_MSG_NOTICE([DEBUGINFOD_URLS will have no effect without $(package_names libdebuginfod-dev)])])])])

dnl This one too is loaded only when it is used.
AC_ARG_WITH([libpfm],
	[AS_HELP_STRING([--without-libpfm], [do without the processor makers' names for events])])
AS_IF([test "$with_libpfm" != no],
	[AC_CHECK_HEADERS([perfmon/pfmlib_perf_event.h], [],
		[AS_IF([test "$with_libpfm" = yes],
			[AC_MSG_ERROR([--with-libpfm needs $(package_names libpfm4-dev)])],
			[AC_MSG_NOTICE([the processor makers' names for events need $(package_names libpfm4-dev)])])])])

dnl And so is this one.
AC_ARG_WITH([curl], [AS_HELP_STRING([--without-curl], [do without fleets])])
AS_IF([test "$with_curl" != no],
	[AC_CHECK_HEADERS([curl/curl.h], [],
		[AS_IF([test "$with_curl" = yes],
			[AC_MSG_ERROR([--with-curl needs $(package_names libcurl4-openssl-dev)])],
			[AC_MSG_NOTICE([fleets need $(package_names libcurl4-openssl-dev)])])])])

dnl The BPF programs are compiled with clang. libbpf too is loaded only when it is used.
AC_ARG_WITH([bpf], [AS_HELP_STRING([--without-bpf],
	[do without the event off-cpu, and sample stacks at a higher cost])])
AC_ARG_VAR([CLANG], [the compiler for BPF programs])
have_bpf=no
AS_IF([test "$with_bpf" != no],
	[AC_CHECK_PROGS([CLANG], [clang])
	 dnl Debian keeps the kernel's headers for each architecture in a directory of their own.
	 BPF_CFLAGS="-target bpf -O2 -g -fdebug-compilation-dir=. $CPPFLAGS"
	 BPF_CFLAGS="$BPF_CFLAGS -idirafter /usr/include/$($CC -print-multiarch 2>/dev/null)"
	 AS_IF([test -n "$CLANG" && printf '%s\n' '#include <linux/bpf.h>' '#include <bpf/bpf_helpers.h>' |
		$CLANG $BPF_CFLAGS -xc -c -o /dev/null - 2>&AS_MESSAGE_LOG_FD],
		[AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include <bpf/libbpf.h>
_Static_assert(LIBBPF_MAJOR_VERSION == 1, "");]])], [have_bpf=yes])])
	 AS_IF([test $have_bpf = yes], [AC_DEFINE([HAVE_BPF], [1], [There are clang and libbpf 1.])],
		[test "$with_bpf" = yes], [AC_MSG_ERROR([--with-bpf needs clang and $(package_names libbpf-dev) 1.0 or later])],
		[AC_MSG_NOTICE([cheaper stack sampling and the event off-cpu need clang and $(package_names libbpf-dev) 1.0 or later])])])
AC_SUBST([BPF_CFLAGS])
AM_CONDITIONAL([HAVE_BPF], [test $have_bpf = yes])

AC_ARG_ENABLE([runtimes],
	[AS_HELP_STRING([--disable-runtimes], [leave out the frames of Python, Ruby, PHP and Perl])])
have_walker=$have_bpf
AS_IF([test "$enable_runtimes" = no], [have_walker=no])
AS_IF([test $have_walker = yes], [AC_DEFINE([HAVE_WALKER], [1], [BPF walks interpreters' frames.])])
AM_CONDITIONAL([HAVE_WALKER], [test $have_walker = yes])

AC_ARG_WITH([ncurses], [AS_HELP_STRING([--without-ncurses], [do without 'everprof top'])])
AS_IF([test "$with_ncurses" != no],
	[AC_CHECK_HEADER([curses.h], [AC_CHECK_LIB([ncursesw], [set_escdelay], [NCURSES_LIBS=-lncursesw])])
	 AS_IF([test -n "$NCURSES_LIBS"],
		[AC_CHECK_LIB([tinfo], [keypad], [NCURSES_LIBS="$NCURSES_LIBS -ltinfo"])
		 AC_DEFINE([HAVE_NCURSES], [1], [There is ncurses with wide characters.])],
		[test "$with_ncurses" = yes], [AC_MSG_ERROR([--with-ncurses needs $(package_names libncurses-dev)])],
		[AC_MSG_NOTICE(['everprof top' needs $(package_names libncurses-dev)])])])
AC_SUBST([NCURSES_LIBS])
