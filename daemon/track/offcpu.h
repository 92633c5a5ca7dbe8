/* Threads that are off their CPU, since a switch that was sampled. Their time becomes samples of
 * a fixed length, as if a timer had found them there. Use from one thread. */
#pragma once

#include "daemon/track/deferred.h"

#define CARRIES 4096

/* Set the first two, and leave the rest zero. */
struct offcpu_waits {
	struct deferred_stacks *deferred;
	struct aggregator *aggregator;
	struct intmap by_task;	   /* as the kernel's reports name it */
	uint32_t carries[CARRIES]; /* time that is short of a sample, by a hash of the stack */
};

/* Takes over the trace. The switch stands for `factor` like it, which come `interval` apart; a
 * sample, for `period`. */
void offcpu_begin(struct offcpu_waits *offcpu_waits, uint64_t task, struct kept_trace *trace,
		  const struct context_key *who, int64_t time, uint64_t factor, int64_t interval,
		  uint64_t period);
void offcpu_end(struct offcpu_waits *offcpu_waits, uint64_t task, int64_t since, int64_t time);
/* Counts the time of all up to now, into the open slice. */
void offcpu_count_all(struct offcpu_waits *offcpu_waits, int64_t now);
/* Ends all without counting more, when it is no longer known which threads have returned. */
void offcpu_forget_all(struct offcpu_waits *offcpu_waits);
