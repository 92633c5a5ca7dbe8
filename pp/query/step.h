/* A first query, for commands that go on to run several queries about one event over time. */
#pragma once

#include "pp/query/run.h"

/* Loads coverage, totals and milestones. If there are slices, it then narrows the query to those
 * slices and to one event, and sets a step that gives at most `max_steps` time steps. */
MUST_USE struct error *overview_load(struct query *query, size_t max_steps,
				     struct symbolizer *symbolizer, struct profile *out);
