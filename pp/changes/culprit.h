/* Finds the function of the user's language that is behind a shift. Most of a script's time is
 * spent in its interpreter's own functions, so its own samples alone may not give it away. */
#pragma once

#include "pp/compare/difference.h"
#include "pp/symbolize/symbolizer.h"

struct culprit {
	char *name, *file;     /* NULL if no such function moved most */
	double percent[SIDES]; /* with its native callees */
};

/* Compares the samples from bounds[0] to bounds[1] with those from there to bounds[2], as
 * --frames language shows them. */
MUST_USE struct error *culprit_find(const struct query *query, struct symbolizer *symbolizer,
				    const int64_t bounds[SIDES + 1], struct culprit *out);
void culprit_release(struct culprit *culprit);
