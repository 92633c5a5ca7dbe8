/* Collects samples, so that several threads can unwind them side by side. Those threads only read
 * the mappings, and the tracker changes nothing until they have finished. Use from one thread. */
#pragma once

#include "daemon/threads/team.h"
#include "daemon/track/callchain.h"

#define BATCH_SIZE 512

struct batched {
	struct process *process; /* a snapshot */
	struct record record;	 /* it points into its ring */
	struct user_stack stack;
	struct trace trace; /* the frames that need no unwinding, with references to their files */
	struct due due;
	struct unwound unwound;
};

/* All zeroes is empty. */
struct batch {
	unsigned helpers;
	size_t len;

	/* Private. */
	struct batched *at;
	struct team *team;
};

/* The batch must have room. */
void batch_add(struct batch *batch, struct process *process, const struct record *record,
	       const struct user_stack *stack, const struct trace *trace, struct due due);
/* Unwinds the samples, calls `finish` for each in order, and empties the batch. */
void batch_run(struct batch *batch, struct unwinder *own,
	       void (*finish)(void *context, struct batched *sample), void *context);
/* The batch must be empty. It can be used again afterwards. */
void batch_release(struct batch *batch);
