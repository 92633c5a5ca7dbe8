/* Builds a sample's trace, which is its location and its callers, and counts it in a slice. */
#pragma once

#include "daemon/count/aggregator.h"
#include "daemon/track/language.h"
#include "daemon/track/resolve.h"

/* Samples that are to count for a trace. */
struct due {
	struct raw_slice *slice;
	struct context_handle context;
	uint32_t event;
	uint64_t samples, weight;
	bool counts_in_stack_stats; /* false where off-cpu samples would swamp the stack counters */
	uint32_t sample;	    /* its position in the timeline plus one, or 0 */
};

/* What to do when an unwind table is not ready: wait for it, or cut the stack short. */
enum if_pending {
	TRACE_WAITS,
	TRACE_HURRIES,
	TRACE_GIVES_UP, /* and later samples do not wait for that file either */
};

/* What one thread needs to unwind. All zeroes is ready for use. */
struct unwinder {
	struct rule_cache rules;
	struct stack_frames frames;
};

struct unwound {
	enum stack_end end;
	size_t depth;
	struct stack_frame *frames;
};

/* Use from one thread, and do not move it. */
struct tracer {
	struct resolver resolver;
	struct mapped_file *cuts[DB_COUNTER_COUNT]; /* the frames that stand for missing callers */
	struct mapped_file *awaited; /* the file whose table the last trace_unwind() waited for */
	struct unwinder unwinder;
};

void tracer_init(struct tracer *tracer, const struct tracker_config *config);
void tracer_release(struct tracer *tracer);

/* Fills in the frames that need no unwinding. Returns true, and fills `stack`, if a user stack
 * remains to be unwound. */
bool trace_begin(struct tracer *tracer, const struct thread *thread, const struct record *record,
		 struct trace *trace, struct user_stack *stack);
/* Only reads the process, so any thread may call it. The frames lie in `unwinder`. */
struct unwound unwind_in(struct unwinder *unwinder, const struct process *process, int64_t time,
			 const struct user_stack *stack);
/* Adds the user frames. Returns false instead if the trace must wait for an unwind table. `ahead`
 * is a result of unwind_in() to start from, or NULL. */
bool trace_unwind(struct tracer *tracer, struct process *process, const struct record *record,
		  const struct user_stack *stack, const struct unwound *ahead,
		  enum if_pending if_pending, struct trace *trace);
/* Adds no references to the files. */
void trace_copy(struct trace *to, const struct trace *from);
/* Whether the file's table, or its lack of one, is known. */
bool trace_is_ready(struct tracer *tracer, struct mapped_file *file);
/* Requests every file that the stack may lead through, so that the trace waits only once. */
void trace_look_ahead(struct tracer *tracer, struct process *process, const struct record *record,
		      const struct user_stack *stack);
void trace_count(const struct tracer *tracer, const struct trace *trace, const struct due *due);
