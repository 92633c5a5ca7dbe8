/* A profile's samples as stacks of frames, which trees, totals and flame graphs are made from. */
#pragma once

#include "pp/group/group.h"

struct stack_choice {
	struct texts focus; /* globs: only stacks that pass through such a function */
	struct texts
		hide; /* globs: such functions are left out, and their callers get their cost */
	bool inlines; /* inlined functions are frames too */
};

/* All frames that have the same values for the keys. */
struct node {
	struct group group; /* without counts */
	uint32_t location;  /* any one of its places */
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
	struct key_list keys; /* of stacks_build_of_one_event() */
};

unsigned stacks_needs(const struct stack_choice *choice);
/* The profile's selected totals become those of the stacks in focus. */
MUST_USE struct error *stacks_build(struct profile *profile, const struct key_list *keys,
				    const struct stack_choice *choice, struct stacks *out);
/* The same for a format that has room for one event. `keys` is a list as for --by. */
MUST_USE struct error *stacks_build_of_one_event(struct profile *profile, const char *keys,
						 const struct stack_choice *choice,
						 struct stacks *out);
void stacks_release(struct stacks *stacks);
void stack_choice_release(struct stack_choice *choice);

#define TRUNCATED "[truncated]"

/* A place's function, or else its image in brackets. To be freed. */
char *frame_label(const struct profile *profile, uint32_t location);
/* The same for a name in the image of that number. */
char *code_label(const struct profile *profile, uint32_t number, uint32_t name);
/* Whether an outermost place says that callers are missing, though its callee can have none. */
bool frame_is_needless_cut(const struct profile *profile, uint32_t location, uint32_t callee);
/* Calls count from 1. Gives `call`, or 0 if it is such a place. */
uint32_t call_shown(const struct profile *profile, uint32_t call, uint32_t callee);

static inline uint32_t call_further_out(const struct profile *profile, uint32_t call)
{
	return call_shown(profile, profile->calls.at[call - 1].caller,
			  profile->calls.at[call - 1].location);
}

static inline const uint32_t *stack_frames(const struct stacks *stacks, const struct stack *stack)
{
	return stacks->frames.at + stack->first;
}
