/* perf_event_open, and what its failures mean. */
#pragma once

#include <linux/perf_event.h>

#include "events/event.h"

/* What one descriptor watches on its CPU. */
struct perf_target {
	int tid;    /* a thread and its later children, or -1 for all */
	int cgroup; /* a cgroup directory's descriptor, or -1 */
	int cpu;
};

/* Gives a descriptor, or -1 with errno set. Attributes that this kernel does not know are cleared
 * from `attr`, so decode records by what it holds afterwards. */
int perf_open(struct perf_event_attr *attr, struct perf_target target);
NOT_NULL struct error *perf_explain(const struct event *event, struct perf_target target,
				    int errnum);
/* Tries the event on this thread: virtual machines may accept a counter that never interrupts. */
bool perf_delivers_samples(const struct event *event);
/* Whether this process may sample whole CPUs, and kernel code. */
bool perf_may_sample_cpus(void);
bool perf_may_sample_kernel(void);
/* The value of kernel.NAME. */
long perf_sysctl(const char *name, long fallback);
