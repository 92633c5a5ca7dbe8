/* Finds the callers in a copy of a user stack. It never guesses: where a frame cannot be derived,
 * the stack ends, with the reason. Use from one thread. */
#pragma once

#include "daemon/unwind/frame.h"

#define DEEPEST_STACK 2048
#define RULE_CACHE_SIZE 4096

enum stack_end {
	STACK_WHOLE,
	STACK_BEYOND_COPY,
	STACK_NO_RULE,
	STACK_BAD_FRAME, /* a rule led outside the code, or nowhere */
	STACK_TOO_DEEP,
	STACK_PENDING, /* a table is not ready yet */
};

/* Where an address lies. */
struct code {
	void *file; /* the caller's; NULL if the address is in no code */
	uint64_t offset;
	const struct unwind_table *table; /* may be NULL */
	uint64_t shift;			  /* from that offset to the table's */
	bool is_pending;
	bool has_frame_pointers; /* to be assumed, without a table */
};

struct user_stack {
	struct registers registers;
	struct stack_copy copy;
	/* The 64-bit addresses that the kernel found by frame pointers, from the sampled one on. */
	struct cursor chain;
};

struct stack_frame {
	void *file;
	uint64_t offset; /* within the call instruction, or of the interrupted one */
};

/* Set the first two, and leave the rest zero. */
struct unwinder {
	void *context;
	struct code (*find)(void *context, uint64_t address);

	size_t depth;
	struct stack_frame frames[DEEPEST_STACK]; /* innermost first */

	/* Private. */
	size_t walks; /* since the last warming */
	struct cached_rule {
		uint64_t key;
		uint32_t position;
	} cache[RULE_CACHE_SIZE];
};

/* Call after a pause. If the last spell was busy, it fetches the cache of rules in one sweep. */
void unwinder_warm(struct unwinder *unwinder);
enum stack_end unwind(struct unwinder *unwinder, const struct user_stack *stack);
