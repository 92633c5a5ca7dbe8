/* Counting events without samples. Use from one thread. */
#pragma once

#include "events/event.h"

/* A target that gets counts of its own: a thread with its later children, or a CPU. */
struct counted {
	int tid, cpu; /* one of the two is -1 */
};

struct counter_config {
	const struct event *events;
	size_t event_count;
	const struct counted *targets;
	size_t target_count;
	int cgroup; /* a cgroup directory that limits the counts of CPUs, or -1 */
	bool user_only, start_at_exec;
};

struct counter_value {
	uint64_t value;	 /* as it was counted */
	double estimate; /* scaled up for the time without a counter */
	uint64_t enabled, running;
};

struct counters;

/* The configuration is borrowed. Close `out` whatever the result. */
MUST_USE struct error *counters_open(const struct counter_config *config, struct counters **out);
void counters_start(struct counters *counters);
/* Fills `out` with the counts since the last call: all events of the first target, then all events
 * of the second, and so on. */
void counters_read(struct counters *counters, struct counter_value *out);
void counters_close(struct counters *counters); /* accepts NULL */
