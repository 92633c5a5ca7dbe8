/* Makes the rows of one event from both sides' stacks. A sample counts once in a row, however
 * often its stack passes through. */
#pragma once

#include "pp/calls/tree.h"
#include "pp/compare/comparer.h"

/* With VIEW_CALLERS, the callers of a row are added only if it has surely changed, or with
 * `follows_noise`, if it has a notable share. */
void stack_rows_add(struct comparer *c, const struct stacks stacks[SIDES],
		    const struct event_total *events[SIDES], enum call_view view, bool has_focus,
		    bool follows_noise);
