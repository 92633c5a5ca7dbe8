/* What to roll up and what to delete, to keep a database within its limits. */
#pragma once

#include "libdb/compact/rollup.h"

/* A list of epoch numbers. */
struct db_numbers {
	uint64_t *at;
	size_t len, cap;
};

/* Plans the next roll-up that age or size calls for, leaving out the epochs in `avoided`. Returns
 * false if none is due. */
bool db_plan_rollup(struct db_store *store, const struct db_limits *limits, int64_t now,
		    const struct db_numbers *avoided, struct db_rollup *out);
/* Deletes the epochs that ended before `cutoff`, allowing for steps of the wall clock since
 * then. */
MUST_USE struct error *db_expire(struct db_store *store, int64_t cutoff);
/* Whether the database is so near its cap that it should shrink. */
bool db_is_crowded(struct db_store *store);
/* Returns how many epochs come before the newest ones. The newest are spared, up to a quarter of
 * the cap, because users ask most about the last hours. */
size_t db_old_epochs(struct db_store *store);
/* Deletes all summaries. Returns false if there were none. */
bool db_yield_summaries(struct db_store *store);
/* Deletes the replaced epochs that readers still pin, or else the oldest epoch. Returns false if
 * there was neither. */
bool db_make_room(struct db_store *store);
