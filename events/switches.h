/* Chooses, in the kernel, which context switches are sampled, and tells when each of those threads
 * runs again.
 *
 * A switch is sampled with a probability that grows with the time since the thread's last one, so
 * threads that wait long are always seen and those that switch all the time seldom. Before its
 * sample comes a RECORD_OFF_CPU, which says how many switches it stands for. */
#pragma once

#include "libbase/error.h"

struct switches;

/* `budget` is the samples a second to aim for. */
MUST_USE struct error *switches_open(int highest_cpu, uint64_t budget, struct switches **out);
/* For a descriptor of the event of context switches, with a period of 1. */
MUST_USE struct error *switches_filter(struct switches *switches, int event);
/* For a descriptor of PERF_COUNT_SW_BPF_OUTPUT. */
MUST_USE struct error *switches_report_to(struct switches *switches, int cpu, int event);
/* Adapts the probabilities. `samples` is how many were taken so far. */
void switches_pace(struct switches *switches, uint64_t samples, int64_t now);
void switches_close(struct switches *switches); /* accepts NULL */
