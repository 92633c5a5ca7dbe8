/* perf_event_open. */
#pragma once

#include <linux/perf_event.h>

#include "events/event.h"

/* What one descriptor watches on its CPU. */
struct perf_target {
	int tid;    /* a thread and its later children, or -1 for all */
	int cgroup; /* a cgroup directory's descriptor, or -1 */
	int cpu;
};

/* Sets what is counted and in which code. `user_only` is for an event that does not say. */
void perf_describe(const struct event *event, const struct encoding *encoding, bool user_only,
		   struct perf_event_attr *attr);
/* Gives a descriptor, or -1 with errno set. Attributes that this kernel does not know are cleared
 * from `attr`, and `precise_ip` is lowered until it is accepted, so go by what it holds afterwards.
 */
int perf_open(struct perf_event_attr *attr, struct perf_target target);
int perf_open_in_group(struct perf_event_attr *attr, struct perf_target target, int leader);
