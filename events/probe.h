/* Finds out what this process may do here, by trying it. */
#pragma once

#include "events/open.h"

enum event_use {
	USE_SAMPLE,
	USE_COUNT
};

/* Opens and closes the event, for this thread or, if it is a device's, for a CPU. Returns 0 or an
 * errno. */
int perf_try(const struct event *event, enum event_use use);
/* Tries the event on this thread: virtual machines may accept a counter that never interrupts. */
bool perf_delivers_samples(const struct event *event);
/* Whether this process may sample whole CPUs, and kernel code. */
bool perf_may_sample_cpus(void);
bool perf_may_sample_kernel(void);
