/* What changed from one profile to another, and whether sampling alone could explain it. */
#pragma once

#include "pp/calls/tree.h"
#include "pp/compare/comparer.h"

/* For a comparison of stacks, whose profiles must come from queries with stacks_needs(). */
struct stack_comparison {
	enum call_view view; /* not VIEW_CALLEES */
	struct stack_choice choice;
	bool follows_noise; /* callers are also found for rows that did not surely change */
};

MUST_USE struct error *compare_profiles(const struct profile *profiles[SIDES],
					const struct key_list *keys, struct comparison *out);
/* Without `how`, it is compare_profiles(). */
MUST_USE struct error *compare_stacks(const struct profile *profiles[SIDES],
				      const struct key_list *keys,
				      const struct stack_comparison *how, struct comparison *out);
void comparison_release(struct comparison *comparison);
