/* A listing's costs by source line. */
#pragma once

#include "pp/annotate/listing.h"

/* What one line of one file cost. */
struct line_cost {
	uint32_t file; /* 0 for addresses without a line */
	uint32_t number;
	uint32_t line; /* one of the profile's lines in that file, plus one; or 0 */
	struct spread own;
	struct spread inlined; /* code of other lines that was inlined here */
	struct count calls;    /* in the functions that were called from here */
};

static inline bool line_cost_is_hot(const struct line_cost *cost)
{
	return spread_samples(&cost->own) || spread_samples(&cost->inlined) || cost->calls.samples;
}

struct line_costs {
	struct line_cost *at;
	size_t len, cap;
	struct hash_index index;
};

/* Adds a function's costs, and an entry for its first line. The `own` costs sum to the function's
 * count. */
void line_costs_add(struct line_costs *costs, const struct profile *profile,
		    const struct function *function);
/* Sorts by file and line. Nothing can be added afterwards. */
void line_costs_sort(struct line_costs *costs);
void line_costs_release(struct line_costs *costs);
