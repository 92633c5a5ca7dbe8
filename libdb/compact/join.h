/* A busy server seals its log every minute or so, and each of those epochs repeats most callers
 * and symbols. A join rewrites the epochs of ten minutes, or of a small hour, as one. It loses
 * nothing. */
#pragma once

#include "libdb/compact/rollup.h"

/* Plans the next join, and returns false if none is due. `seen` is the last slice number that has
 * been dealt with; start with 0. After running the job, call db_join_end(). */
bool db_plan_join(struct db_store *store, int64_t now, uint64_t *seen, struct db_rollup *out);
/* Like db_rollup_end(), but it is no error if the epochs had too many callers to be joined. */
MUST_USE struct error *db_join_end(struct db_store *store, uint64_t *seen, struct db_rollup *job,
				   struct error *outcome);
