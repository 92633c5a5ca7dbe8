/* Traces that outlive their record: because a table is not ready, or because their thread is still
 * off its CPU. Use from one thread. */
#pragma once

#include "daemon/track/callchain.h"

struct kept_trace;

/* Set the first member, and leave the rest zero. */
struct deferred_stacks {
	struct tracer *tracer;
	size_t bytes;
	VEC(struct kept_trace *) traces;
	struct trace finishing;
};

bool deferred_has_room(const struct deferred_stacks *deferred);
/* Keeps a copy of the trace. If `stack` is given, it is unwound once its tables are ready. */
NOT_NULL struct kept_trace *deferred_keep(struct deferred_stacks *deferred,
					  const struct trace *trace, struct process *process,
					  const struct record *record,
					  const struct user_stack *stack);
/* Counts the trace now, or once it is unwound. Until then, the slice is `waiting`. */
void kept_trace_count(struct deferred_stacks *deferred, struct kept_trace *kept, struct due due);
/* Returns a hash of the trace's thread, and of its frames as far as they are known. */
uint64_t kept_trace_hash(const struct kept_trace *kept);
/* Its user frames are missing until it is unwound. */
NOT_NULL const struct trace *kept_trace_frames(const struct kept_trace *kept);
void kept_trace_release(struct kept_trace *kept);

/* Unwinds the traces whose tables are ready. Traces sampled before `cutoff` are cut short rather
 * than kept waiting. */
void deferred_retry(struct deferred_stacks *deferred, int64_t cutoff);
