/* Arranges the selected samples of some sessions for OProfile's listings. */
#pragma once

#include "pp/oprofile/counts.h"

/* Returns the BY_* keys that the sessions' queries need. */
unsigned op_choice_keys(const struct op_choice *choice);
MUST_USE struct error *op_arrangement_build(struct op_arrangement *arrangement);
void op_arrangement_release(struct op_arrangement *arrangement);
/* Sums the symbol's hits at one address into `counts`, one for each class, and advances the index
 * `at` past them. Returns the first of those hits, or NULL if none is left. */
const struct op_hit *op_arrangement_next_address(const struct op_arrangement *arrangement,
						 const struct op_symbol *symbol, size_t *at,
						 uint64_t *counts);
/* Whether the count in any column is at least `percent` of that column's total. */
bool op_arrangement_reaches(const struct op_arrangement *arrangement, const uint64_t *counts,
			    const uint64_t *totals, double percent);
