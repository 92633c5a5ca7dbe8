#include "libdb/compact/rollup.h"

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libdb/merge/merge.h"
#include "libdb/read/totals.h"

#define MEMORY_PER_INPUT_BYTE 4 /* at most, if rare callers are pruned */
#define BUSIEST_MINUTES 15
#define MINUTES_IN_A_DAY (24 * 60)

static const int64_t slice_widths[DB_LEVEL_COUNT] = { [DB_LEVEL_10_MINUTES] = 10 * MINUTE,
						      [DB_LEVEL_HOURS] = HOUR,
						      [DB_LEVEL_DAYS] = DAY,
						      [DB_LEVEL_BARE_DAYS] = DAY };

static const uint64_t rarities[DB_LEVEL_COUNT] = { [DB_LEVEL_10_MINUTES] = 20000,
						   [DB_LEVEL_HOURS] = 10000,
						   [DB_LEVEL_DAYS] = 5000,
						   [DB_LEVEL_BARE_DAYS] = 1000 };

uint64_t db_rollup_most_bytes(struct db_store *store)
{
	uint64_t memory = store->quota.rollup_memory;

	return MIN(db_quota_share(&store->quota, DB_SHARE_ROLLUP),
		   memory ? memory / MEMORY_PER_INPUT_BYTE : UINT64_MAX);
}

uint64_t db_rollup_memory(const struct db_rollup *job)
{
	uint64_t bytes = 0;

	vec_each(input, &job->inputs)
		bytes += input->bytes;
	return job->frame_memory ? job->frame_memory + bytes * 3 / 2
				 : bytes * MEMORY_PER_INPUT_BYTE;
}

struct error *db_rollup_begin(struct db_store *store, struct db_rollup *job)
{
	job->quota = &store->quota;
	job->dir = -1;
	struct error *err = db_store_new_epoch(store, &job->result.number, &job->dir);

	store->building = job->result.number;
	return err;
}

static struct error *open_finest(int db, const struct db_epoch *epoch, int *dir,
				 struct db_segment *out)
{
	TRY(dir_open(db, db_epoch_path(epoch->number).text, dir));
	return db_segment_open_finest(*dir, epoch, out);
}

/* Returns the start of the quarter of an hour with the most samples. */
static int64_t find_busiest(const struct db_rollup *job)
{
	uint64_t minutes[MINUTES_IN_A_DAY] = { 0 };
	int64_t day = job->inputs.at->start / DAY;
	uint64_t sum = 0;
	uint64_t max = 0;
	int64_t busiest = 0;

	vec_each(epoch, &job->day) {
		scoped(db_segment_release) struct db_segment segment = { 0 };
		scoped(fd_close) int dir = -1;

		if (failed(open_finest(job->quota->dir, epoch, &dir, &segment)))
			continue;
		vec_each(stats, &segment.tables.event_stats) {
			const struct db_slice *slice = &segment.tables.slices.at[stats->slice];

			if (slice->start / DAY == day &&
			    slice->end - slice->start < BUSIEST_MINUTES * MINUTE)
				minutes[slice->start % DAY / MINUTE] +=
					db_counted_samples(&segment.tables, stats);
		}
	}
	for (int minute = 0; minute < MINUTES_IN_A_DAY; minute++) {
		sum += minutes[minute] -
		       (minute >= BUSIEST_MINUTES ? minutes[minute - BUSIEST_MINUTES] : 0);
		if (sum > max) {
			max = sum;
			busiest = MAX(minute + 1 - BUSIEST_MINUTES, 0);
		}
	}
	return day * DAY + busiest * MINUTE;
}

static struct error *write_totals(struct db_rollup *job)
{
	scoped(db_batch_release) struct db_batch totals = { .tables.level = job->level };
	scoped(buf_release) struct buf file = { 0 };

	vec_each(epoch, &job->inputs) {
		scoped(db_segment_release) struct db_segment segment = { 0 };
		scoped(fd_close) int dir = -1;

		if (!db_may_go_on(job->pacer))
			return error_failed("cancelled");
		TRY(open_finest(job->quota->dir, epoch, &dir, &segment));
		TRY(db_totals_add(&totals, &segment));
	}
	db_totals_encode(&totals, &file);
	return db_quota_create(job->quota, job->dir, DB_TOTALS, &file);
}

static bool has_sound_totals(const struct db_rollup *job)
{
	scoped(db_segment_release) struct db_segment segment = { 0 };
	scoped(fd_close) int dir = -1;
	uint64_t number = job->inputs.at->number;

	return !failed(dir_open(job->quota->dir, db_epoch_path(number).text, &dir)
			       ?: db_segment_open_totals(dir, number, &segment));
}

static void close_segments(struct db_segments *segments)
{
	vec_each(segment, segments)
		close(segment->dir);
	db_segments_release(segments);
}

struct error *db_rollup_run(struct db_rollup *job)
{
	scoped(close_segments) struct db_segments segments = { 0 };
	struct db_plan plan = { .quota = job->quota,
				.level = job->level,
				.salvage = job->salvage,
				.frame_memory = job->frame_memory,
				.pacer = job->pacer };
	bool keeps_spikes = job->level != DB_LEVEL_SEALED && job->level != DB_LEVEL_BARE_DAYS;

	if (!job->salvage) {
		plan.slice_width = slice_widths[job->level];
		plan.rarity = rarities[job->level];
	}
	if (!job->salvage && keeps_spikes) {
		plan.fine_since = find_busiest(job);
		plan.fine_until = plan.fine_since + BUSIEST_MINUTES * MINUTE;
	}
	/* Write the totals before the index, which marks the epoch as complete. */
	if (job->salvage ? has_sound_totals(job) : keeps_spikes)
		TRY(write_totals(job));
	vec_each(epoch, &job->inputs) {
		int dir;

		TRY(dir_open(job->quota->dir, db_epoch_path(epoch->number).text, &dir));
		TRY(db_segment_open_epoch(dir, epoch->number, vec_add(&segments, { 0 })));
	}
	TRY(db_merge(segments.at, segments.len, &plan, job->dir, &job->result));
	while (job->frame_memory &&
	       job->inputs.at[job->inputs.len - 1].first_slice > job->result.last_slice)
		job->inputs.len--; /* it did not fit */
	return NULL;
}

static struct error *commit(struct db_store *store, const struct db_rollup *job)
{
	struct db_manifest next = db_manifest_without_epochs(&store->manifest);
	size_t replaced = 0;

	vec_each(epoch, &store->manifest.epochs) {
		if (replaced == job->inputs.len || epoch->number != job->inputs.at[replaced].number)
			vec_add(&next.epochs, *epoch);
		else if (!replaced++)
			vec_add(&next.epochs, job->result);
	}
	if (replaced == job->inputs.len)
		return db_store_commit(store, &next);
	db_manifest_release(&next); /* an input was deleted meanwhile, and must not come back */
	return NULL;
}

struct error *db_rollup_end(struct db_store *store, struct db_rollup *job, struct error *outcome)
{
	struct error *err = outcome ? outcome : commit(store, job);

	fd_close(&job->dir);
	vec_release(&job->inputs);
	vec_release(&job->day);
	*job = (struct db_rollup){ 0 };
	store->building = 0;
	error_free(db_store_sweep(store, false)); /* the next sweep retries on failure */
	return err;
}

struct error *db_rollup_do(struct db_store *store, struct db_rollup *job)
{
	struct error *err = db_rollup_begin(store, job);

	return db_rollup_end(store, job, err ? err : db_rollup_run(job));
}
