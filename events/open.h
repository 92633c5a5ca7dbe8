/* Opens events with perf_event_open, and falls back on what the kernel accepts. */
#pragma once

#include <linux/perf_event.h>

#include "events/event.h"

/* What one descriptor watches on its CPU. */
struct perf_target {
	int tid;    /* a thread and its later children, or -1 for all */
	int cgroup; /* a cgroup directory's descriptor, or -1 */
	int cpu;
};

/* Sets what is counted and in which code. `user_only` applies to an event without :u or :k. */
void perf_describe(const struct event *event, const struct encoding *encoding, bool user_only,
		   struct perf_event_attr *attr);
/* Returns a descriptor, or -1 with errno set. Attributes that this kernel does not know are cleared
 * from `attr`, and `precise_ip` is lowered until it is accepted, so `attr` describes the event that
 * was really opened. */
int perf_open(struct perf_event_attr *attr, struct perf_target target);
int perf_open_in_group(struct perf_event_attr *attr, struct perf_target target, int leader);
