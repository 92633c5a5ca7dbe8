/* Decides where a sample's language frames stand among its native ones. The two stacks were walked
 * separately. Each run of language frames belongs just outside the native frames of the loop that
 * executes it. A mistake here can misplace a run among native frames, but never changes a name or
 * the order of either stack. */
#pragma once

#include "daemon/runtimes/runtime.h"
#include "daemon/unwind/unwinder.h"
#include "events/record/language_stack.h"

struct native_frame {
	const void *region; /* opaque */
	uint64_t address;
	uint32_t height; /* of its stack pointer above the sample's; UINT32_MAX if unknown */
	uint32_t record; /* as in struct stack_frame; V8's builtins have one */
	bool is_jit, is_shared;

	/* The results. */
	bool is_loop;
	uint32_t frames; /* how many language frames come next, on the way outwards */
};

/* Both stacks begin with the innermost frame. */
struct merge_input {
	const struct runtime *runtime;
	const struct language_stack *head;
	const struct language_frame *frames;
	size_t count;
	struct native_frame *natives;
	size_t depth;
	bool is_whole; /* the native stack */
};

/* Fills in the results. The language frames that remain stand outside the whole native stack.
 * Returns false if the native stack does not bear out what the walker has guessed. */
bool merge_stacks(const struct merge_input *in);
