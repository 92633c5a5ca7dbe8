/* Arranges the selected samples of some sessions for OProfile's listings. */
#pragma once

#include "pp/oprofile/counts.h"

/* Returns the BY_* keys that the sessions' queries need. */
unsigned op_choice_keys(const struct op_choice *choice);
MUST_USE struct error *op_arrangement_build(struct op_arrangement *arrangement);
void op_arrangement_release(struct op_arrangement *arrangement);
/* Returns a symbol's first hit, or NULL, and sets `count`. A symbol's hits are adjacent. */
const struct op_hit *op_arrangement_hits(const struct op_arrangement *arrangement,
					 const struct op_symbol *symbol, size_t *count);
/* Sums the hits of the next address into `counts`, one for each class, and advances `at` past them.
 * Returns the first of those hits. */
const struct op_hit *op_arrangement_next_address(const struct op_arrangement *arrangement,
						 const struct op_hit **at, const struct op_hit *end,
						 uint64_t *counts);
/* Whether the count in any column is at least `percent` of that column's total. */
bool op_arrangement_reaches(const struct op_arrangement *arrangement, const uint64_t *counts,
			    const uint64_t *totals, double percent);
