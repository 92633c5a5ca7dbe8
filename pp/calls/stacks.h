/* A profile's samples as stacks of frames, which trees, totals and flame graphs are made from. */
#pragma once

#include "pp/query/group.h"

struct stack_choice {
	struct texts focus; /* globs: only stacks that pass through such a function */
	struct texts
		hide; /* globs: such functions are left out, and their callers get their cost */
	bool inlines; /* inlined functions are frames too */
};

/* All frames that have the same values for the keys. */
struct node {
	struct group group; /* without counts */
	uint32_t place;	    /* any one of its places */
	bool in_focus;
};

struct stack {
	uint32_t first, depth; /* in `frames`, outermost first */
	struct count count;
};

/* All zeroes is empty. */
struct stacks {
	VEC(struct stack) list;
	VEC(uint32_t) frames; /* positions in `nodes` */
	VEC(struct node) nodes;
	VEC(uint64_t) values;
};

unsigned stacks_needs(const struct stack_choice *choice);
/* The profile's selected totals become those of the stacks in focus. */
MUST_USE struct error *stacks_build(struct profile *profile, const struct key_list *keys,
				    const struct stack_choice *choice, struct stacks *out);
void stacks_release(struct stacks *stacks);
void stack_choice_release(struct stack_choice *choice);

static inline const uint32_t *stack_frames(const struct stacks *stacks, const struct stack *stack)
{
	return stacks->frames.at + stack->first;
}
