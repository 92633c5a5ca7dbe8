#include "daemon/collect/poll.h"

#include <sys/eventfd.h>

#include "events/watch/cgroup_watch.h"
#include "events/watch/exec_watch.h"
#include "events/watch/hotplug.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"

/* Long enough for a program to be loaded, and to have its first samples at 99 Hz. */
#define FIRST_LOOK (20 * MILLISECOND)
#define LOOK_INTERVAL (50 * MILLISECOND)

enum slot {
	RINGS,
	EXEC_WATCH,
	HOTPLUG,
	CGROUP_WATCH,
	READINGS
};

struct wakeup wakeup_open(void)
{
	return (struct wakeup){ .hotplug = hotplug_open(),
				.cgroup_watch = -1,
				.readings = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
}

void wakeup_renew(struct wakeup *wakeup, bool has_exec_watch, const char *cgroup)
{
	cgroup_watch_renew(&wakeup->cgroup_watch, wakeup->cgroup = cgroup);
	exec_watch_close(wakeup->exec_watch);
	wakeup->exec_watch = has_exec_watch ? exec_watch_open() : NULL;
}

/* A new program may be deleted as soon as it ends, so its samples must be read soon. While programs
 * keep starting, this checks their files at a fixed interval. After that, the exec watch takes over
 * again. */
static void look_for_new_files(struct wakeup *wakeup, struct pace *pace, struct sampler *sampler,
			       int64_t now)
{
	enum mapping_news news = sampler_look_ahead(sampler);

	if (news == NO_RECORDS) {
		exec_watch_clear(wakeup->exec_watch);
		news = sampler_look_ahead(sampler); /* for an exec that was just cleared */
	}
	wakeup->look_at = news == NO_RECORDS ? 0 : now + LOOK_INTERVAL;
	if (news == NEW_FILE)
		pace->new_file_at = now;
}

int wakeup_wait(struct wakeup *wakeup, struct pace *pace, struct sampler *sampler, int64_t deadline,
		struct pollfd *fds, size_t count)
{
	bool watches = wakeup->exec_watch && !pace_is_quick(pace);

	sampler_wake_for_new_files(sampler, !pace_is_quick(pace));
	int64_t sampled_at = sampler_new_file_at(sampler);

	/* A file that was first sampled during the last reading has woken nobody. */
	if (sampled_at > pace->drained_at)
		pace->new_file_at = MAX(pace->new_file_at, sampled_at);
	for (int64_t now = clock_monotonic();;) {
		int64_t next = MIN(pace_next(pace), deadline);
		int64_t wake = watches && wakeup->look_at ? MIN(next, wakeup->look_at) : next;
		struct timespec wait = ns_timespec(MAX(wake - now, 0));

		fds[RINGS] =
			(struct pollfd){ sampler_fd(sampler, next - pace->drained_at), POLLIN, 0 };
		fds[EXEC_WATCH] = (struct pollfd){ watches && !wakeup->look_at
							   ? exec_watch_fd(wakeup->exec_watch)
							   : -1,
						   POLLIN, 0 };
		fds[HOTPLUG] = (struct pollfd){ wakeup->hotplug, POLLIN, 0 };
		fds[CGROUP_WATCH] = (struct pollfd){ wakeup->cgroup_watch, POLLIN, 0 };
		fds[READINGS] = (struct pollfd){ wakeup->readings, POLLIN, 0 };
		int ready = ppoll(fds, count, &wait, NULL);

		now = clock_monotonic();
		if (fds[EXEC_WATCH].revents)
			wakeup->look_at = now + FIRST_LOOK;
		ready -= fds[EXEC_WATCH].revents != 0;
		/* Also look before each drain, because no file counts as new once it was
		 * drained. */
		if (watches && wakeup->look_at && (ready || now >= wake))
			look_for_new_files(wakeup, pace, sampler, now);
		if (!ready && now < next)
			continue;
		wakeup->cpus_changed = fds[HOTPLUG].revents;
		if (wakeup->cpus_changed)
			hotplug_clear(wakeup->hotplug);
		wakeup->cgroup_made = fds[CGROUP_WATCH].revents;
		if (wakeup->cgroup_made)
			cgroup_watch_renew(&wakeup->cgroup_watch, wakeup->cgroup);
		if (fds[READINGS].revents)
			eventfd_read(wakeup->readings, &(eventfd_t){ 0 });
		return ready - (fds[RINGS].revents != 0) - (fds[READINGS].revents != 0) -
		       wakeup->cpus_changed - wakeup->cgroup_made;
	}
}

void wakeup_await_readings(struct wakeup *wakeup, int milliseconds)
{
	if (poll(&(struct pollfd){ wakeup->readings, POLLIN, 0 }, 1, milliseconds) > 0)
		eventfd_read(wakeup->readings, &(eventfd_t){ 0 });
}

void wakeup_close(struct wakeup *wakeup)
{
	fd_close(&wakeup->readings);
	exec_watch_close(TAKE(wakeup->exec_watch));
	fd_close(&wakeup->hotplug);
	fd_close(&wakeup->cgroup_watch);
}
