/* A first look, for commands that go on to ask several questions about one event over time. */
#pragma once

#include "pp/query/run.h"

/* Loads coverage, totals and milestones. If there are slices, it then narrows the query to those
 * and to one event, and sets a step that gives at most `max_steps` moments. */
MUST_USE struct error *overview_load(struct query *query, size_t max_steps,
				     struct symbolizer *symbolizer, struct profile *out);
