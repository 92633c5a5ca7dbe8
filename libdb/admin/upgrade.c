#include "libdb/admin/upgrade.h"

#include "libbase/clock.h"
#include "libdb/compact/join.h"
#include "libdb/summary/files.h"

#define MEMORY (128 << 20)

/* Joins go forwards, and summaries backwards. Each take about half of the time. */
static void show_progress(const struct db_store *store, const struct db_upgrade *upgrade,
			  uint64_t slice, bool is_joining)
{
	uint64_t before = 0;
	uint64_t all = 0;

	vec_each(epoch, &store->manifest.epochs) {
		before += epoch->last_slice <= slice ? epoch->samples : 0;
		all += epoch->samples;
	}
	if (upgrade->progress)
		upgrade->progress(is_joining ? before : 2 * all - before, 2 * all);
}

struct error *db_upgrade(struct db_store *store, struct db_upgrade *upgrade)
{
	struct db_summary_times times = { .now = clock_wall(), .cutoff = INT64_MIN };
	struct db_rollup job = { 0 };
	struct db_period period;

	store->quota.rollup_memory = MEMORY;
	TRY(db_store_sweep(store, false));
	for (uint64_t seen = 0; db_plan_join(store, times.now, &seen, &job);) {
		size_t before = store->manifest.epochs.len;

		show_progress(store, upgrade, seen, true);
		TRY(db_join_end(store, &seen, &job,
				db_rollup_begin(store, &job) ?: db_rollup_run(&job)));
		upgrade->joined +=
			before - store->manifest.epochs.len + (store->manifest.epochs.len < before);
	}
	while (db_summaries_find_due(store->dir, &store->manifest, times, &period)) {
		show_progress(store, upgrade, period.first->last_slice, false);
		TRY(db_summaries_write(&store->quota, &period, MEMORY, NULL));
		upgrade->summarised++;
	}
	return NULL;
}

struct error *db_summarise_run(struct db_store *store, uint32_t run)
{
	const struct db_summary_times times = { .now = INT64_MAX, .cutoff = INT64_MIN };
	struct db_period period;

	while (db_summaries_find_due(store->dir, &store->manifest, times, &period) &&
	       period.first->run == run)
		TRY(db_summaries_write(&store->quota, &period, MEMORY, NULL));
	return NULL;
}
