/* Holds the daemon to --max-cpu and --max-memory: first without stacks, then at half the rate, and
 * half again. */
#pragma once

#include "libbase/util.h"

struct usage {
	int64_t time; /* monotonic */
	int64_t cpu;  /* so far, with the workers' */
	uint64_t memory;
};

/* Set the limits, 0 for none, and leave the rest zero. */
struct throttle {
	double cores;
	uint64_t memory;

	unsigned level; /* 0 gives up nothing, 1 the stacks, and each further one half the rate */
	struct usage last;
	int64_t debt; /* CPU time beyond the allowance */
};

struct usage usage_now(void);
/* Call now and then. Tells whether the level has changed. */
bool throttle_step(struct throttle *throttle, struct usage now);
