/* Chooses, in the kernel, which context switches are sampled, and tells when each of those threads
 * runs again.
 *
 * A switch is sampled with a probability that grows with the mean time between the thread's last
 * ones, so threads that wait long are always seen and those that switch all the time seldom. Each
 * sample says how many switches it stands for. */
#pragma once

#include "events/open.h"

enum switches_output {
	SWITCHES_SAMPLES,
	SWITCHES_RESERVE,
	SWITCHES_RETURNS,
};

struct switches;

/* Close `out` whatever the result. */
MUST_USE struct error *switches_open(int highest_cpu, struct switches **out);
MUST_USE struct error *switches_watch(struct switches *switches, struct perf_target target);
/* `event` is a descriptor of PERF_COUNT_SW_BPF_OUTPUT. */
MUST_USE struct error *switches_write_to(struct switches *switches, enum switches_output output,
					 int cpu, int event);
/* Adapts a CPU's probabilities to `budget` samples a second. It has taken `samples` so far. */
void switches_pace(struct switches *switches, uint32_t number, uint64_t samples, uint64_t budget,
		   int64_t now);
void switches_close(struct switches *switches); /* accepts NULL */
