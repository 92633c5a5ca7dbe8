#include "daemon/store/summariser.h"

#include "libbase/clock.h"
#include "libdb/compact/retention.h"
#include "libdb/summary/files.h"

#define MEMORY_PER_BYTE 32 /* of the epochs; the most that summarising them can take */

bool summariser_begin(struct summariser *s, struct db_store *store, int64_t now, int64_t keep)
{
	const struct db_manifest *manifest = &store->manifest;
	struct db_summary_times times = { now, keep ? now - keep : INT64_MIN, &s->avoided };
	struct db_period due;

	if (now / HOUR != s->idle_hour)
		texts_release(&s->avoided);
	else if (manifest->next_number == s->idle_number && manifest->epochs.len == s->idle_count)
		return false;
	s->idle_hour = now / HOUR;
	s->idle_number = 0;
	if ((now < s->paused_until && now >= s->paused_until - DAY) ||
	    !db_summaries_find_due(store->dir, manifest, times, &due)) {
		s->idle_number = manifest->next_number;
		s->idle_count = manifest->epochs.len;
		return false;
	}
	for (const struct db_epoch *epoch = due.first; epoch < due.end; epoch++)
		vec_add(&s->epochs, *epoch);
	s->period = (struct db_period){ due.kind, s->epochs.at, s->epochs.at + s->epochs.len };
	s->memory = MIN(store->quota.rollup_memory ?: UINT64_MAX,
			db_period_bytes(&due) * MEMORY_PER_BYTE);
	store->is_summarising = true;
	return true;
}

struct error *summariser_run(const struct summariser *s, struct db_quota *quota,
			     const struct db_pacer *pacer)
{
	return db_summaries_write(quota, &s->period, s->memory, pacer);
}

void summariser_end(struct summariser *s, struct db_store *store, struct error *outcome)
{
	if (outcome && outcome->errnum != ECANCELED)
		texts_add(&s->avoided, "%s", db_period_path(&s->period).text);
	store->is_summarising = false;
	/* Its epochs may have been deleted meanwhile. */
	if (failed(outcome) || !db_manifest_find(&store->manifest, s->epochs.at->number))
		error_free(db_store_sweep(store, false));
	vec_release(&s->epochs);
}

bool summariser_yield(struct summariser *s, struct db_store *store, int64_t now)
{
	if (!db_yield_summaries(store))
		return false;
	s->paused_until = now + DAY;
	return true;
}

void summariser_release(struct summariser *s)
{
	vec_release(&s->epochs);
	texts_release(&s->avoided);
}
