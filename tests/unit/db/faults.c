#include "tests/unit/db/faults.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/types.h>

static unsigned countdown;
static bool lasting, struck;
static void (*watcher)(void);

void faults_arm(unsigned step, bool for_good)
{
	countdown = step;
	lasting = for_good;
	struck = false;
}

bool faults_disarm(void)
{
	countdown = 0;
	lasting = false;
	return struck;
}

void faults_watch(void (*watch)(void))
{
	watcher = watch;
}

static bool fails(void)
{
	if (!(struck && lasting) && (!countdown || --countdown))
		return false;
	struck = true;
	errno = EIO;
	return true;
}

#define DECLARE(type, name, parameters)                       \
	type real_##name parameters __asm__("__real_" #name); \
	type wrap_##name parameters __asm__("__wrap_" #name); \
	type wrap_##name parameters

#define WRAP(name, parameters, arguments)                    \
	DECLARE(int, name, parameters)                       \
	{                                                    \
		return fails() ? -1 : real_##name arguments; \
	}

WRAP(fsync, (int fd), (fd))
WRAP(ftruncate, (int fd, off_t size), (fd, size))
WRAP(mkdirat, (int dir, const char *name, mode_t mode), (dir, name, mode))
WRAP(unlinkat, (int dir, const char *name, int flags), (dir, name, flags))
WRAP(renameat, (int from, const char *old, int to, const char *name), (from, old, to, name))

DECLARE(int, openat, (int dir, const char *name, int flags, ...))
{
	va_list args;

	va_start(args, flags);
	mode_t mode = flags & O_CREAT ? va_arg(args, mode_t) : 0;
	va_end(args);
	return fails() ? -1 : real_openat(dir, name, flags, mode);
}

DECLARE(ssize_t, write, (int fd, const void *bytes, size_t len))
{
	bool was_dead = struck && lasting;

	if (fails()) {
		real_write(fd, bytes, was_dead ? 0 : len / 2);
		errno = EIO;
		return -1;
	}
	ssize_t written = real_write(fd, bytes, len);

	if (watcher)
		watcher();
	return written;
}
