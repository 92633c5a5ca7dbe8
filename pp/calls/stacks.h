/* A profile's samples as stacks of frames, which trees, totals and flame graphs are made from. */
#pragma once

#include "pp/group/group.h"
#include "pp/profile/frames.h"

struct stack_choice {
	struct texts focus; /* globs: only stacks that pass through such a function */
	/* Globs: such functions are left out, and their callers get their cost. */
	struct texts hide;
	bool inlines; /* inlined functions are frames too */
};

/* All frames that have the same values for the keys. */
struct node {
	struct group group; /* without counts */
	uint32_t location;  /* any one of its locations */
	bool in_focus;
};

struct stack {
	uint32_t first, depth; /* in `frames`, outermost first */
	struct count count;
	const struct bucket *bucket;
};

/* All zeroes is empty. */
struct stacks {
	VEC(struct stack) list;
	VEC(uint32_t) frames; /* positions in `nodes` */
	VEC(struct node) nodes;
	VEC(uint64_t) values;
	const struct profile *profile;
	const struct key_list *by; /* the keys of `values` */
	struct key_list keys;	   /* of stacks_build_of_one_event() */
};

/* The choice must outlive the result. */
struct needs stacks_needs(const struct stack_choice *choice);
/* The profile must come from a query with stacks_needs(). */
MUST_USE struct error *stacks_build(const struct profile *profile, const struct key_list *keys,
				    const struct stack_choice *choice, struct stacks *out);
/* Like stacks_build(), but fails if there are several events. `keys` is a list as for --by. */
MUST_USE struct error *stacks_build_of_one_event(const struct profile *profile, const char *keys,
						 const struct stack_choice *choice,
						 struct stacks *out);
void stacks_release(struct stacks *stacks);
void stack_choice_release(struct stack_choice *choice);

static inline const uint32_t *stack_frames(const struct stacks *stacks, const struct stack *stack)
{
	return stacks->frames.at + stack->first;
}
