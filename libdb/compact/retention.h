/* What to roll up and what to delete, to keep a database within its limits. */
#pragma once

#include "libdb/compact/rollup.h"

/* Of epochs. */
struct db_numbers {
	uint64_t *at;
	size_t len, cap;
};

/* Fills in the next roll-up that age or size calls for, if there is one that needs none of
 * `avoided`. */
bool db_plan_rollup(struct db_store *store, const struct db_limits *limits, int64_t now,
		    const struct db_numbers *avoided, struct db_rollup *out);
/* Deletes the epochs that ended before `cutoff`, by today's clock. */
MUST_USE struct error *db_expire(struct db_store *store, int64_t cutoff);
/* Whether the database is so near its cap that it should shrink. */
bool db_is_crowded(struct db_store *store);
/* How many epochs come before the newest, which are spared up to a quarter of the cap: the last
 * hours are what people ask about most. */
size_t db_old_epochs(struct db_store *store);
/* Deletes what only readers still hold, or else the oldest epoch. Gives false if there was neither.
 */
bool db_make_room(struct db_store *store);
