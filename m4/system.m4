dnl What Everprof needs of the C library and of the kernel's headers.

dnl EVERPROF_CONSTANT(NAME, HEADER, VALUE) defines a number that never changes, where the header is
dnl too old to have it. Many are members of an enum, which #ifndef cannot see.
AC_DEFUN([EVERPROF_CONSTANT], [
	AC_CHECK_DECL([$1], [], [AC_DEFINE([$1], [$3], [Defined if <$2> lacks it.])], [#include <$2>])])

AC_CHECK_HEADER([linux/perf_event.h], [], [missing="$missing linux-libc-dev"])
AC_SEARCH_LIBS([fts_open], [fts], [], [missing="$missing libc6-dev"])
AC_SEARCH_LIBS([dlopen], [dl])
EVERPROF_STOP_IF_MISSING

AC_CHECK_DECL([CAP_BPF], [],
	[AC_MSG_ERROR([the kernel's headers are too old. Install those of Linux 5.8 or RHEL 8.9, or later ones.
Everprof will still run on older kernels.])], [#include <linux/capability.h>])
AC_CHECK_FUNC([qsort_r], [], [is_libc_old=yes])
AC_CHECK_FUNC([reallocarray], [], [is_libc_old=yes])
AS_IF([test "$is_libc_old" = yes],
	[AC_MSG_ERROR([the C library is too old. Build on a system with glibc 2.28 or musl 1.2.3, or later ones.])])

EVERPROF_CONSTANT([ALLPERMS], [sys/stat.h], [07777])
EVERPROF_CONSTANT([AT_STATX_DONT_SYNC], [fcntl.h], [0x4000])
EVERPROF_CONSTANT([SYS_close_range], [sys/syscall.h], [436])
EVERPROF_CONSTANT([RESOLVE_CACHED], [linux/openat2.h], [0x20])
EVERPROF_CONSTANT([EROFS_SUPER_MAGIC_V1], [linux/magic.h], [0xE0F5E1E2])
EVERPROF_CONSTANT([FUSE_SUPER_MAGIC], [linux/magic.h], [0x65735546])
EVERPROF_CONSTANT([PERF_COUNT_SW_CGROUP_SWITCHES], [linux/perf_event.h], [11])
EVERPROF_CONSTANT([PERF_FORMAT_LOST], [linux/perf_event.h], [0x10])
EVERPROF_CONSTANT([PERF_PMU_TYPE_SHIFT], [linux/perf_event.h], [32])
