/* Puts the collector to sleep until its rings, the exec watch, a CPU hotplug, a new cgroup or a
 * reading of /proc need attention. */
#pragma once

#include <poll.h>

#include "daemon/collect/pace.h"
#include "events/sampler/sampler.h"

#define WAKEUP_SLOTS 5

struct wakeup {
	struct exec_watch *exec_watch;
	int hotplug, cgroup_watch;
	const char *cgroup; /* the watched one's directory, borrowed; or NULL */
	int readings;	    /* an eventfd, for the threads that read /proc */
	int64_t look_at;    /* when to look for new files next; 0 while the exec watch is polled */
	bool cpus_changed, cgroup_made; /* in the last wait */
};

struct wakeup wakeup_open(void);
/* Reopens the exec watch for the CPUs that are online now, and takes the watched cgroup. */
void wakeup_renew(struct wakeup *wakeup, bool has_exec_watch, const char *cgroup);
/* Sleeps as long as the pace allows, and at most until `deadline` or until a new file is run. Uses
 * the first WAKEUP_SLOTS entries of `fds` itself. Returns how many of the other entries are
 * ready. */
int wakeup_wait(struct wakeup *wakeup, struct pace *pace, struct sampler *sampler, int64_t deadline,
		struct pollfd *fds, size_t count);
void wakeup_await_readings(struct wakeup *wakeup, int milliseconds);
void wakeup_close(struct wakeup *wakeup);
