/* What the collector sleeps on: its rings, the doorbell, and CPUs that come and go. */
#pragma once

#include <poll.h>

#include "daemon/collect/pace.h"
#include "events/sampler/sampler.h"

#define WAKEUP_SLOTS 3

struct wakeup {
	struct exec_watch *exec_watch;
	int hotplug;
	int64_t look_at;   /* the next look for new files; 0 while the doorbell is heard instead */
	bool cpus_changed; /* in the last wait */
};

struct wakeup wakeup_open(void);
/* For the CPUs that are online now. */
void wakeup_renew(struct wakeup *wakeup, bool has_exec_watch);
/* Sleeps as long as the pace allows, and at most until `deadline` or until a new file is run. The
 * first WAKEUP_SLOTS of `fds` are its own. Gives the number of the others that are ready. */
int wakeup_wait(struct wakeup *wakeup, struct pace *pace, struct sampler *sampler, int64_t deadline,
		struct pollfd *fds, size_t count);
void wakeup_close(struct wakeup *wakeup);
