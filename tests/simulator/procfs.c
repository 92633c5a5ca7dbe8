/* The simulated /proc and /sys. Their files are looked for below $SIMULATOR_ROOT first. /proc/stat
 * and the daemon's own CPU time follow the script. */
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "events/watch/hotplug.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "tests/simulator/simulator.h"

static int64_t busy = SECOND, idle; /* booting took a second */
static _Atomic int64_t daemon_time;

void procfs_account(int64_t nanoseconds, bool is_busy)
{
	*(is_busy ? &busy : &idle) += nanoseconds;
	idle += nanoseconds; /* the other CPU */
}

void procfs_charge_daemon(int64_t nanoseconds)
{
	daemon_time += nanoseconds;
}

static int open_stat(void)
{
	int64_t tick = SECOND / sysconf(_SC_CLK_TCK);
	int fd = memfd_create("stat", MFD_CLOEXEC);

	dprintf(fd, "cpu  %" PRId64 " 0 0 %" PRId64 " 0 0 0 0 0 0\n", busy / tick, idle / tick);
	lseek(fd, 0, SEEK_SET);
	return fd;
}

static const char *redirect(const char *path, char simulated[PATH_MAX])
{
	if (!text_after(path, "/proc") && !text_after(path, "/sys"))
		return path;
	snprintf(simulated, PATH_MAX, "%s%s", getenv("SIMULATOR_ROOT") ?: "", path);
	return access(simulated, F_OK) == 0 ? simulated : path;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
WRAPS(open);
WRAPS(openat);
WRAPS(fopen);
WRAPS(getrusage);
WRAPS(hotplug_open);

static int open_simulated(int dir, const char *path, int flags, va_list rest)
{
	char simulated[PATH_MAX];
	bool creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;

	if (streq(path, "/proc/stat"))
		return open_stat();
	return __real_openat(dir, redirect(path, simulated), flags,
			     creates ? va_arg(rest, mode_t) : 0);
}

int __wrap_open(const char *path, int flags, ...)
{
	va_list rest;

	va_start(rest, flags);
	int fd = open_simulated(AT_FDCWD, path, flags, rest);

	va_end(rest);
	return fd;
}

int __wrap_openat(int dir, const char *path, int flags, ...)
{
	va_list rest;

	va_start(rest, flags);
	int fd = open_simulated(dir, path, flags, rest);

	va_end(rest);
	return fd;
}

FILE *__wrap_fopen(const char *path, const char *mode)
{
	char simulated[PATH_MAX];

	return __real_fopen(redirect(path, simulated), mode);
}

int __wrap_getrusage(__rusage_who_t who, struct rusage *out)
{
	int64_t time = who == RUSAGE_SELF ? daemon_time : 0;

	*out = (struct rusage){ .ru_utime = { time / SECOND, time % SECOND / 1000 } };
	return 0;
}

/* The real machine's uevents must not reach the simulated one. */
int __wrap_hotplug_open(void)
{
	return -1;
}
// NOLINTEND(bugprone-reserved-identifier)
