/* Finds the rare calls in a tree of stacks. A roll-up and a query both use it to prune. */
#pragma once

#include "libbase/util.h"

#define DB_PRUNED "[pruned]"

/* Calls are numbered from 1, and 0 is the root. Use from one thread. */
struct call_counts {
	uint64_t *reached; /* by call, once summed: the samples in it and below it */

	/* Private. */
	const char *callers;
	size_t stride;
	bool *is_listed;
	VEC(uint32_t) listed; /* the calls with samples, each after its caller */
};

/* `tree` is an array of structs with a `caller`, which is the number of another, or 0. */
#define call_counts_for(tree) \
	call_counts_new((tree)->len ? &(tree)->at->caller : NULL, sizeof(*(tree)->at), (tree)->len)

struct call_counts call_counts_new(const uint32_t *first_caller, size_t stride, size_t count);
/* Counts samples whose innermost call is this one. */
void call_counts_add(struct call_counts *counts, uint32_t call, uint64_t samples);
/* Adds the samples of each call to those of its callers. Call it once, after all are added. */
void call_counts_sum(struct call_counts *counts);
/* Returns the call itself or its innermost caller that `least` samples reach, or else 0. */
uint32_t call_counts_nearest_common(const struct call_counts *counts, uint32_t call,
				    uint64_t least);
/* Sets all counts to zero, visiting only the calls that have samples. */
void call_counts_clear(struct call_counts *counts);
void call_counts_release(struct call_counts *counts);
