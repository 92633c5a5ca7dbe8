/* Finds the callers in a copy of a user stack. It never guesses: where a frame cannot be derived,
 * the stack ends, with the reason. It changes nothing but its output and the caller's cache of
 * rules, so threads can unwind side by side, each with a cache of its own. */
#pragma once

#include "daemon/unwind/frame.h"
#include "daemon/unwind/rule_cache.h"

#define DEEPEST_STACK 2048
#define MAX_STRETCHES 16
#define NO_RECORD (UINT32_MAX - 1)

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
	const void *region; /* opaque, for the code map; NULL if the address is not in code */
	uint64_t offset;
	/* The offsets around it for which all else is the same; both may be 0. */
	uint64_t first_offset, end_offset;
	const struct unwind_table *table; /* may be NULL */
	uint64_t shift;			  /* added to `offset` to get the offset in the table */
	bool is_pending;
	bool has_frame_pointers; /* assume frame pointers where there is no rule */
	bool may_be_trampoline; /* it may only call its callee's file, with one word on the stack */
};

struct user_stack {
	struct registers registers;
	struct stack_copy copy;
	/* The 64-bit addresses that the kernel found by frame pointers, from the sampled one on. */
	struct cursor chain;
	/* Java's code keeps no frame pointers, so each stretch of native frames is unwound on its
	 * own. These are the heights of the frame records at which the further stretches begin. */
	bool has_stretches;
	bool is_walked; /* its JIT code is Java's or JavaScript's, whose frames the walker has
			   matched */
	uint32_t stretch_count, stretches[MAX_STRETCHES];
};

struct stack_frame {
	const void *region;
	uint64_t offset; /* within the call instruction, or of the interrupted one */
	uint32_t height; /* of its stack pointer above the first frame's; UINT32_MAX if unknown */
	/* If its code has no rule but to follow the frame pointer, that pointer's height; else
	 * NO_RECORD. */
	uint32_t record;
};

/* The code of a process at the time of a sample. */
struct code_map {
	const void *context;
	/* `near` is the region of the frame before, or NULL. It is worth trying first. */
	struct code (*find)(const void *context, const void *near, uint64_t address);
};

struct stack_frames {
	size_t depth;
	struct stack_frame at[DEEPEST_STACK]; /* innermost first */
};

enum stack_end unwind(const struct code_map *map, const struct user_stack *stack,
		      struct rule_cache *cache, struct stack_frames *out);
