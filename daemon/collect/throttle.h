/* Keeps the daemon within --max-cpu and --max-memory. It drops stacks first, and then halves the
 * sampling rate, repeatedly if need be. */
#pragma once

#include "libbase/util.h"

struct usage {
	int64_t time; /* monotonic */
	int64_t cpu;  /* CPU time so far, including the workers' */
	uint64_t memory;
	int64_t housekeeping; /* the part of `cpu` that is paced by itself */
	int64_t collecting;   /* the part that the calling thread has used */
};

/* Set the limits, 0 for none, and leave the rest zero. */
struct throttle {
	double cores;
	uint64_t memory;

	unsigned level; /* 0 is off, 1 drops stacks, and each further level halves the rate */
	struct usage last;
	int64_t debt;	    /* CPU time beyond the allowance */
	struct usage spent; /* in the last step; its `memory` is that at the end */
	bool is_for_memory; /* the level last rose for --max-memory, not for --max-cpu */
};

struct usage usage_now(void);
/* Call periodically. Returns whether the level has changed. */
bool throttle_step(struct throttle *throttle, struct usage now);
/* Returns the cores that the limit leaves for housekeeping, or 0 if there is no limit. */
double throttle_spare_cores(const struct throttle *throttle);
