/* Counting events for a command, a process, CPUs or a cgroup, which `stat` and `ocount` share. */
#pragma once

#include "events/counter.h"
#include "libbase/os/cpus.h"
#include "utils/common/workload.h"

/* The counts of one CPU or thread, or of all together. */
struct counts {
	struct counted location;	    /* cpu and tid are both -1 for the sum */
	const struct counter_value *values; /* one for each event */
	int64_t start, end;		    /* since counting began */
};

struct counting {
	struct event_list events; /* if empty, the default events that this machine supports */
	struct workload workload;
	struct cpu_list cpus;
	bool all_cpus;
	const char *cgroup;
	struct cpu_list threads; /* thread ids to count, instead of a process */
	bool by_cpu, by_thread;
	int64_t interval;
	uint64_t max_intervals; /* 0 for no limit */

	void *context;
	/* Called at the end, and after each interval. */
	struct error *(*report)(void *context, const struct counts *counts, size_t count);

	bool user_only; /* set by counting_run() if kernel code may not be counted */
};

static inline double percent_counted(const struct counter_value *value)
{
	return value->enabled ? 100.0 * (double)value->running / (double)value->enabled : 100;
}

MUST_USE struct error *counting_run(struct counting *counting, struct texts *notes);
void counting_release(struct counting *counting);
