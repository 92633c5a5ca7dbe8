/* Decides whether and how a collector polls its target's threads. */
#pragma once

#include "daemon/config/target.h"
#include "daemon/waits/poller.h"

/* All zeroes is switched off. */
struct waiting {
	struct poller *poller; /* paused at first; or NULL */
	char *problem;	       /* why there is none, although the target wants one */
};

/* Adds a note only if waiting was asked for, and cannot be had. `wakeup` is as for the poller. Any
 * thread may call these. */
struct waiting waiting_open(const struct target *target, size_t cpus, int wakeup,
			    struct texts *notes);
/* Returns false if a thread is stuck. */
bool waiting_close(struct waiting *waiting);
