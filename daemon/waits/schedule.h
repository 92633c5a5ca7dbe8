/* When to poll, and how many stacks to read, so as to stay within an allowance of CPU time. */
#pragma once

#include "events/bpf/waits.h"
#include "libbase/clock.h"
#include "libbase/util.h"

/* Times are monotonic. */
struct schedule {
	size_t cpus;
	int64_t next_at, interval;
	int64_t begun_at; /* of the last poll; 0 if the time since says nothing of the interval */
	bool is_calm;	  /* the interval is long only because nothing has happened */

	/* Private. */
	int64_t planned_at, wanted_interval;
	int64_t savings; /* of CPU time */
	uint32_t one_in[RATIONS];
};

/* The first poll is due at once. */
struct schedule schedule_new(size_t cpus, int64_t now);
/* Sets the area's interval and rations for a poll that begins now. */
void schedule_begin(struct schedule *schedule, struct poll_area *area, int64_t now);
/* Plans the next poll from the counts and the CPU time of the last. */
void schedule_end(struct schedule *schedule, const struct poll_area *area, int64_t cost,
		  int64_t now);
/* Makes a poll due at once, and the following ones close. */
void schedule_hurry(struct schedule *schedule);
