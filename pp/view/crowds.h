/* Chooses whether a page in a file keeps threads and hosts apart. Very many of them would split its
 * stacks so finely that most had to be pruned. */
#pragma once

#include "pp/query/run.h"

/* Sets `keys` to those of BY_COMM and BY_HOST that a page of `max_buckets` can afford. */
MUST_USE struct error *crowds_choose_keys(const struct profile *overview, size_t max_buckets,
					  struct symbolizer *symbolizer, unsigned *keys);
