/* Keeps the daemon within --max-cpu and --max-memory. It drops stacks first, and then halves the
 * sampling rate, repeatedly if need be. */
#pragma once

#include "libbase/util.h"

struct usage {
	int64_t time; /* monotonic */
	int64_t cpu;  /* CPU time so far, including the workers' */
	uint64_t memory;
};

/* Set the limits, 0 for none, and leave the rest zero. */
struct throttle {
	double cores;
	uint64_t memory;

	unsigned level; /* 0 is off, 1 drops stacks, and each further level halves the rate */
	struct usage last;
	int64_t debt; /* CPU time beyond the allowance */
};

struct usage usage_now(void);
/* Call periodically. Returns whether the level has changed. */
bool throttle_step(struct throttle *throttle, struct usage now);
