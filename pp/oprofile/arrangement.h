/* Arranges the selected samples of some sessions for OProfile's listings. */
#pragma once

#include "pp/oprofile/counts.h"

/* What the sessions' queries need. */
unsigned op_choice_keys(const struct op_choice *choice);
MUST_USE struct error *op_arrangement_build(struct op_arrangement *arrangement);
void op_arrangement_release(struct op_arrangement *arrangement);
/* The hits of a symbol are neighbours. Gives the first, and their number. */
const struct op_hit *op_arrangement_hits(const struct op_arrangement *arrangement,
					 const struct op_symbol *symbol, size_t *count);
/* Fills `counts`, one for each class, from the hits of the next address, and steps over those. */
const struct op_hit *op_arrangement_next_address(const struct op_arrangement *arrangement,
						 const struct op_hit **at, const struct op_hit *end,
						 uint64_t *counts);
/* Whether some column reaches that share of its total. */
bool op_arrangement_reaches(const struct op_arrangement *arrangement, const uint64_t *counts,
			    const uint64_t *totals, double percent);
