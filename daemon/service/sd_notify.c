#include "daemon/service/sd_notify.h"

#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/un.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"

#define FEEDS_PER_TIMEOUT 3

void notify(const char *format, ...)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = getenv("NOTIFY_SOCKET");
	size_t len = path ? strlen(path) : 0;
	va_list args;

	if (!len || len >= sizeof(address.sun_path))
		return;
	memcpy(address.sun_path, path, len + 1);
	if (*path == '@') /* the abstract namespace */
		*address.sun_path = 0;
	va_start(args, format);
	scoped(free_pointer) char *text = evformat(format, args);
	va_end(args);
	scoped(fd_close) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd >= 0)
		sendto(fd, text, strlen(text), MSG_NOSIGNAL | MSG_DONTWAIT,
		       (struct sockaddr *)&address,
		       (socklen_t)(offsetof(struct sockaddr_un, sun_path) + len));
}

static uint64_t number_in(const char *variable, uint64_t fallback)
{
	const char *text = getenv(variable);
	uint64_t number;

	return text && !failed(parse_integer(text, 1, INT64_MAX / 1000, &number)) ? number
										  : fallback;
}

int notify_watchdog_open(void)
{
	int64_t timeout = (int64_t)number_in("WATCHDOG_USEC", 0) * 1000;
	struct timespec interval = ns_timespec(timeout / FEEDS_PER_TIMEOUT);
	uint64_t self = (uint64_t)getpid();

	if (!timeout || !getenv("NOTIFY_SOCKET") || number_in("WATCHDOG_PID", self) != self)
		return -1;
	int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);

	timerfd_settime(timer, 0, &(struct itimerspec){ interval, interval }, NULL);
	return timer;
}

void notify_watchdog_feed(int timer)
{
	uint64_t ticks;

	if (read(timer, &ticks, sizeof(ticks)) > 0)
		notify("WATCHDOG=1");
}
