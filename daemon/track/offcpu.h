/* Tracks the threads that have been off their CPU since a sampled switch. Their waiting time
 * becomes samples of a fixed length, as if a timer had found them there. Use from one thread. */
#pragma once

#include "daemon/track/deferred.h"

#define CARRIES 4096

/* Set the first two members, and leave the rest zero. */
struct offcpu_waits {
	struct deferred_stacks *deferred;
	struct aggregator *aggregator;
	struct intmap by_task;	   /* by the task id in the kernel's reports */
	uint32_t carries[CARRIES]; /* leftover time of less than a sample, by stack hash */
};

/* Takes over the trace. The sampled switch stands for `factor` similar switches, which come
 * `interval` apart. Each sample stands for `period` of waiting. */
void offcpu_begin(struct offcpu_waits *offcpu_waits, uint64_t task, struct kept_trace *trace,
		  const struct context_key *who, int64_t time, uint64_t factor, int64_t interval,
		  uint64_t period);
void offcpu_end(struct offcpu_waits *offcpu_waits, uint64_t task, int64_t since, int64_t time);
/* Counts the time of all waits up to `now`, into the open slice. */
void offcpu_count_all(struct offcpu_waits *offcpu_waits, int64_t now);
/* Ends all waits without counting more. Call when it is no longer known which threads are back on a
 * CPU. */
void offcpu_forget_all(struct offcpu_waits *offcpu_waits);
