/* Chooses, in the kernel, which context switches are sampled, and tells when each of those threads
 * runs again.
 *
 * A switch is sampled with a probability that grows with the mean time between the thread's last
 * ones, so threads that wait long are always seen and those that switch all the time seldom. Each
 * sample says how many switches it stands for. */
#pragma once

#include "events/bpf/programs.h"
#include "events/open.h"

enum offcpu_output {
	OFFCPU_SAMPLES,
	OFFCPU_RESERVE,
	OFFCPU_RETURNS,
};

struct offcpu_filter;

/* Close `out` whatever the result. `walker` is the maps of a walker, or NULL. */
MUST_USE struct error *offcpu_filter_open(int highest_cpu, const struct bpf_programs *walker,
					  struct offcpu_filter **out);
MUST_USE struct error *offcpu_filter_watch(struct offcpu_filter *filter, struct perf_target target);
/* Directs one of a CPU's outputs to `event`, a descriptor of PERF_COUNT_SW_BPF_OUTPUT. */
MUST_USE struct error *offcpu_filter_write_to(struct offcpu_filter *filter,
					      enum offcpu_output output, int cpu, int event);
/* Adapts a CPU's probabilities to `budget` samples a second. `samples` is that CPU's total so
 * far. */
void offcpu_filter_pace(struct offcpu_filter *filter, uint32_t number, uint64_t samples,
			uint64_t budget, int64_t now);
void offcpu_filter_close(struct offcpu_filter *filter); /* accepts NULL */
