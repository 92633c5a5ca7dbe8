/* Rows with totals, and trees of callers or callees. A sample counts once in a row, however often
 * its stack passes through. */
#pragma once

#include "pp/calls/stacks.h"

enum call_view {
	VIEW_FLAT,
	VIEW_TOTALS,
	VIEW_CALLERS,
	VIEW_CALLEES,
};

struct tree_settings {
	enum call_view view;
	bool has_focus;
	double threshold; /* in percent */
	uint64_t limit;	  /* the most trees for each event; 0 for all */
	uint64_t depth;	  /* 0 for any */
};

/* Appends rows, each followed by its branches, hottest first. The rows borrow from `stacks`.
 * Returns the number of trees that were left out. */
size_t tree_build(const struct stacks *stacks, const struct tree_settings *settings,
		  struct groups *out);
