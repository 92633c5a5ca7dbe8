#include "libdb/compact/join.h"

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libdb/summary/period.h"

/* Longer epochs would be smaller still, but a question about one minute has to read a whole one. */
#define SPAN (10 * MINUTE)
#define SMALL_HOUR (8 << 20) /* such an hour is joined as a whole */
#define LEAST_BYTES (128 << 10)

static bool may_join(const struct db_epoch *first, const struct db_epoch *next, int64_t span)
{
	return first->level == DB_LEVEL_SEALED && next->level == DB_LEVEL_SEALED &&
	       first->start / span == next->start / span;
}

static bool gather(struct db_store *store, const struct db_epoch *first, const struct db_epoch *end,
		   struct db_rollup *out)
{
	uint64_t most = db_rollup_most_bytes(store);
	uint64_t memory = store->quota.rollup_memory;
	uint64_t bytes = 0;

	for (; first < end && out->inputs.len < DB_MAX_INPUTS && bytes + first->bytes <= most;
	     first++) {
		bytes += first->bytes;
		vec_add(&out->inputs, *first);
	}
	if (out->inputs.len < 2 || bytes < LEAST_BYTES) {
		vec_release(&out->inputs);
		return false;
	}
	out->level = DB_LEVEL_SEALED;
	out->frame_memory = memory ? memory - bytes * 3 / 2 : 0;
	return true;
}

static bool plan_in_hour(struct db_store *store, const struct db_period *hour, bool goes_on,
			 uint64_t *seen, struct db_rollup *out)
{
	int64_t span = db_period_bytes(hour) <= SMALL_HOUR ? HOUR : SPAN;

	for (const struct db_epoch *first = hour->first; first < hour->end; first++) {
		const struct db_epoch *end = first + 1;

		if (first->last_slice <= *seen)
			continue;
		while (end < hour->end && may_join(first, end, span))
			end++;
		if (end == hour->end && goes_on)
			return false;
		if (gather(store, first, end, out))
			return true;
		*seen = first->last_slice;
	}
	return false;
}

bool db_plan_join(struct db_store *store, int64_t now, uint64_t *seen, struct db_rollup *out)
{
	const struct db_manifest *manifest = &store->manifest;

	db_each_period(hour, DB_PERIOD_HOUR, manifest->epochs.at, db_epochs_end(manifest)) {
		if (hour.end[-1].last_slice <= *seen)
			continue;
		/* An hour gets its summaries after its joins, so a restart does not try again. */
		if (faccessat(store->dir, db_period_path(&hour).text, F_OK, 0) == 0)
			*seen = hour.end[-1].last_slice;
		else if (plan_in_hour(store, &hour, db_period_goes_on(&hour, manifest, now), seen,
				      out))
			return true;
	}
	return false;
}

struct error *db_join_end(struct db_store *store, uint64_t *seen, struct db_rollup *job,
			  struct error *outcome)
{
	*seen = outcome ? job->inputs.at->last_slice : job->result.last_slice;
	struct error *err = db_rollup_end(store, job, outcome);

	if (err && err->errnum == ENOMEM)
		error_free(TAKE(err));
	return err;
}
