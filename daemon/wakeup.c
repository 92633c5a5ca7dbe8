#include "daemon/wakeup.h"

#include "events/doorbell.h"
#include "events/hotplug.h"
#include "libbase/clock.h"
#include "libbase/file.h"

enum slot {
	RINGS,
	DOORBELL,
	HOTPLUG
};

struct wakeup wakeup_open(void)
{
	return (struct wakeup){ .hotplug = hotplug_open() };
}

void wakeup_renew(struct wakeup *wakeup, bool has_doorbell)
{
	doorbell_close(wakeup->doorbell);
	wakeup->doorbell = has_doorbell ? doorbell_open() : NULL;
}

int wakeup_wait(struct wakeup *wakeup, struct pace *pace, const struct sampler *sampler,
		int64_t deadline, struct pollfd *fds, size_t count)
{
	bool listened = fds[DOORBELL].fd >= 0 && fds[DOORBELL].events;
	int64_t next = MIN(pace_next(pace), deadline);

	fds[RINGS] = (struct pollfd){ .fd = sampler_fd(sampler, next - pace->drained_at),
				      .events = POLLIN };
	fds[DOORBELL] =
		(struct pollfd){ .fd = pace_hears_doorbell(pace) ? doorbell_fd(wakeup->doorbell)
								 : -1,
				 .events = POLLIN };
	if (fds[DOORBELL].fd >= 0 && !listened)
		doorbell_clear(wakeup->doorbell);
	fds[HOTPLUG] = (struct pollfd){ .fd = wakeup->hotplug, .events = POLLIN };
	struct timespec wait = ns_timespec(MAX(next - clock_monotonic(), 0));
	int ready = ppoll(fds, count, &wait, NULL);

	wakeup->was_rung = fds[DOORBELL].revents;
	wakeup->cpus_changed = fds[HOTPLUG].revents;
	if (wakeup->was_rung)
		pace_ring(pace, clock_monotonic());
	if (wakeup->cpus_changed)
		hotplug_clear(wakeup->hotplug);
	for (size_t i = 0; i < WAKEUP_SLOTS; i++)
		ready -= fds[i].revents != 0;
	return ready;
}

void wakeup_close(struct wakeup *wakeup)
{
	doorbell_close(TAKE(wakeup->doorbell));
	fd_close(&wakeup->hotplug);
}
