#include "daemon/store/maintenance.h"

#include <sys/resource.h>
#include <sys/syscall.h>

#include "daemon/threads/budget.h"
#include "daemon/threads/housekeeping.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libdb/compact/join.h"
#include "libdb/images/copies.h"
#include "libdb/images/images.h"
#include "libdb/write/measure.h"

/* On a busy CPU, a thread of the lowest priority may take seconds to notice that it is cancelled.
 */
#define CANCELLING_TIMEOUT (200 * MILLISECOND)
#define LOWEST_PRIORITY 19
#define IOPRIO_OF_THREAD 1
#define IOPRIO_LOWEST_BEST_EFFORT (2 << 13 | 7)

static bool may_go_on(void *context)
{
	struct maintenance *maintenance = context;

	housekeeping_pace(&maintenance->is_cancelled);
	return !maintenance->is_cancelled;
}

/* Runs on the background thread. */
static void work(void *context, void *own, void *job)
{
	struct maintenance *maintenance = context;

	(void)own;
	/* On Linux both calls concern only the calling thread. */
	setpriority(PRIO_PROCESS, 0, LOWEST_PRIORITY);
	syscall(SYS_ioprio_set, IOPRIO_OF_THREAD, 0, IOPRIO_LOWEST_BEST_EFFORT);
	if (maintenance->task == TASK_PACKING)
		db_copies_pack(maintenance->images->copy_lru, &maintenance->pacer);
	else if (maintenance->task == TASK_SUMMARIES)
		maintenance->outcome =
			summariser_run(&maintenance->summariser, &maintenance->writer->store.quota,
				       &maintenance->pacer);
	else
		maintenance->outcome = db_rollup_run(job);
	housekeeping_charge();
	maintenance->finished = true;
	maintenance->wake(maintenance->context);
}

struct error *maintenance_start(struct maintenance *maintenance)
{
	maintenance->pacer = (struct db_pacer){ may_go_on, maintenance };
	return work_queue_new_serial(work, maintenance, &maintenance->background);
}

static void start_job(struct maintenance *maintenance, enum maintenance_task task, uint64_t memory)
{
	budget_set(BUDGET_ROLLUP, memory);
	maintenance->task = task;
	maintenance->running = true;
	maintenance->is_cancelled = false;
	maintenance->job.pacer = &maintenance->pacer;
	work_queue_push(maintenance->background, &maintenance->job);
	work_queue_kick(maintenance->background);
}

/* Waits for the background job, and returns its outcome. */
static struct error *await_job(struct maintenance *maintenance)
{
	work_queue_drain(maintenance->background);
	maintenance->running = false;
	maintenance->finished = false;
	budget_set(BUDGET_ROLLUP, 0);
	return TAKE(maintenance->outcome);
}

static void end_packing(struct maintenance *maintenance)
{
	error_free(await_job(maintenance));
	maintenance->wants_packing = maintenance->is_cancelled;
	maintenance->copies_packed = db_copies_size(&maintenance->writer->store.quota);
}

static void end_summaries(struct maintenance *maintenance)
{
	summariser_end(&maintenance->summariser, &maintenance->writer->store,
		       await_job(maintenance));
	memory_trim();
}

void maintenance_cancel(struct maintenance *maintenance)
{
	maintenance->is_cancelled = true;
	housekeeping_wake();
}

/* Cancels the background job, and waits until it has given back its room. */
static void end_cancelled(struct maintenance *maintenance)
{
	maintenance_cancel(maintenance);
	if (maintenance->task == TASK_PACKING)
		end_packing(maintenance);
	else if (maintenance->task == TASK_SUMMARIES)
		end_summaries(maintenance);
	else
		error_free(db_rollup_end(&maintenance->writer->store, &maintenance->job,
					 await_job(maintenance)));
}

static bool yield_copies(struct maintenance *maintenance)
{
	return db_copy_lru_yield(
		maintenance->images->copy_lru,
		db_quota_share(&maintenance->writer->store.quota, DB_SHARE_COPIES_YIELDED));
}

/* Deletes some of what is not history itself. Returns false if there is nothing left. */
static bool yield_extras(struct maintenance *maintenance)
{
	struct db_store *store = &maintenance->writer->store;

	return yield_copies(maintenance) || db_timeline_yield(store) ||
	       summariser_yield(&maintenance->summariser, store, maintenance->now);
}

/* If the error is for lack of room and room can be made, frees the error and returns true. Samples
 * are deleted only for the size cap, never for a full disk. */
static bool made_room(struct maintenance *maintenance, struct error *err)
{
	int errnum = err ? err->errnum : 0;

	if (errnum != DB_OVER_CAP && errnum != ENOSPC && errnum != EDQUOT)
		return false;
	if (!yield_extras(maintenance)) {
		if (errnum != DB_OVER_CAP)
			return false;
		if (maintenance->running)
			end_cancelled(maintenance);
		else if (!db_make_room(&maintenance->writer->store))
			return false;
	}
	error_free(err);
	return true;
}

static void follow_clock(struct maintenance *maintenance, const struct db_tables *tables)
{
	struct db_store *store = &maintenance->writer->store;
	const struct db_slice *slice = tables->slices.at;
	const char *boot_id = db_text(tables, tables->setups.at[slice->setup].boot_id);

	if (!maintenance->now)
		db_clock_steps_load(&store->clock_steps, store->dir, &store->manifest);
	/* Only the wall clock says how long the machine was off, and it may still be wrong after
	 * boot. So after a long gap, wait before deleting by age. */
	if (store->clock_steps.end && !streq(boot_id, store->clock_steps.boot_id) &&
	    slice->start - store->clock_steps.end > DAY)
		maintenance->distrust = HOUR;
	maintenance->distrust = MAX(maintenance->distrust - slice->covered, 0);
	maintenance->now = slice->end;
	db_clock_steps_note(&store->clock_steps, tables);
}

struct error *maintenance_append(struct maintenance *maintenance, struct db_batch *batch)
{
	struct error *err;

	do
		err = db_append(maintenance->writer, batch);
	while (made_room(maintenance, err));
	follow_clock(maintenance, &batch->tables);
	return err;
}

static uint64_t image_budget(struct maintenance *maintenance)
{
	return db_quota_share(&maintenance->writer->store.quota, DB_SHARE_IMAGES_KEPT);
}

/* Call only with an empty log, because its rows depend on the stored images for their names. */
static void collect_images(struct maintenance *maintenance)
{
	struct db_store *store = &maintenance->writer->store;
	struct db_copy_lru *copy_lru = maintenance->images->copy_lru;
	int64_t keep = maintenance->limits.keep;
	int64_t cutoff = keep ? maintenance->now - keep : INT64_MIN;

	vec_each(epoch, &store->manifest.epochs)
		cutoff = MIN(cutoff, epoch->start);
	db_timeline_expire(store, cutoff);
	db_copy_lru_save(copy_lru);
	if (db_images_size(&store->quota) > image_budget(maintenance))
		image_cache_trim(maintenance->images->cache);
	db_images_collect(&store->quota, image_budget(maintenance) / 2, cutoff);
	db_measure(&store->quota, &store->manifest);
	db_copy_lru_review(copy_lru);
	maintenance->images_kept = db_images_size(&store->quota);
}

struct error *maintenance_seal(struct maintenance *maintenance, bool go_on)
{
	struct error *err;

	do
		err = db_seal(maintenance->writer, go_on);
	while (made_room(maintenance, err));
	if (!err) {
		collect_images(maintenance);
		memory_trim();
		budget_set(BUDGET_SEAL, 0);
	}
	return err;
}

struct error *maintenance_seal_if_due(struct maintenance *maintenance)
{
	struct db_writer *writer = maintenance->writer;

	if (writer->extent.ends_hour)
		maintenance->avoided.len = 0; /* retry the epochs whose roll-up failed */
	writer->store.quota.seal_memory = budget_limit(BUDGET_SEAL);
	budget_set(BUDGET_SEAL, db_seal_memory(&writer->extent));
	if (!db_seal_is_due(&writer->extent, &writer->store.quota, &maintenance->limits,
			    maintenance->images_kept))
		return NULL;
	return maintenance_seal(maintenance, true);
}

static void end_rollup(struct maintenance *maintenance, struct error *outcome, struct texts *notes)
{
	struct db_store *store = &maintenance->writer->store;
	size_t avoided = maintenance->avoided.len;

	vec_each(input, &maintenance->job.inputs)
		vec_add(&maintenance->avoided, input->number);
	struct error *err = db_rollup_end(store, &maintenance->job, outcome);

	maintenance->wants_packing |= !err;
	if (!err || made_room(maintenance, err))
		maintenance->avoided.len = avoided;
	else if (err->kind == ERROR_CORRUPT || err->errnum == ENOENT)
		error_to_note(error_remedy(error_prefix(err, "cannot roll up"),
					   "stop the daemon, and run 'everprof check --repair'"),
			      notes);
	else
		error_to_note(error_prefix(err, "cannot roll up"), notes);
	memory_trim();
}

static bool start_rollup(struct maintenance *maintenance, struct texts *notes)
{
	struct db_store *store = &maintenance->writer->store;
	struct db_limits limits = maintenance->limits;

	if (maintenance->distrust)
		limits.keep_detail = 0;
	if (!db_plan_rollup(store, &limits, maintenance->now, &maintenance->avoided,
			    &maintenance->job))
		return false;
	struct error *err = db_rollup_begin(store, &maintenance->job);

	if (err)
		end_rollup(maintenance, err, notes);
	else
		start_job(maintenance, TASK_ROLLUP, db_rollup_memory(&maintenance->job));
	return true;
}

/* The epochs stay as they are if it fails, and a roll-up will report any damage. */
static void end_join(struct maintenance *maintenance, struct error *outcome)
{
	error_free(db_join_end(&maintenance->writer->store, &maintenance->joins_seen,
			       &maintenance->job, outcome));
	memory_trim();
}

static bool start_join(struct maintenance *maintenance)
{
	struct db_store *store = &maintenance->writer->store;

	if (!db_plan_join(store, maintenance->now, &maintenance->joins_seen, &maintenance->job))
		return false;
	struct error *err = db_rollup_begin(store, &maintenance->job);

	if (err)
		end_join(maintenance, err);
	else
		start_job(maintenance, TASK_JOIN, db_rollup_memory(&maintenance->job));
	return !err;
}

static void start_summaries(struct maintenance *maintenance)
{
	if (summariser_begin(&maintenance->summariser, &maintenance->writer->store,
			     maintenance->now, maintenance->limits.keep))
		start_job(maintenance, TASK_SUMMARIES, maintenance->summariser.memory);
}

/* Compresses the copies after a roll-up, and also when they near their budget and many are new. */
static void start_packing(struct maintenance *maintenance)
{
	uint64_t budget = db_copy_lru_budget(maintenance->images->copy_lru);
	uint64_t size = db_copies_size(&maintenance->writer->store.quota);

	maintenance->copies_packed = MIN(maintenance->copies_packed, size);
	if (!size || (!maintenance->wants_packing &&
		      (size < budget / 4 * 3 || size < maintenance->copies_packed + budget / 8)))
		return;
	start_job(maintenance, TASK_PACKING, 0);
}

static void thin_copies(struct maintenance *maintenance)
{
	struct db_store *store = &maintenance->writer->store;

	while (db_is_crowded(store) &&
	       db_copies_size(&store->quota) >
		       db_quota_share(&store->quota, DB_SHARE_COPIES_WHEN_CROWDED) &&
	       yield_copies(maintenance))
		continue;
}

static void end_finished(struct maintenance *maintenance, struct texts *notes)
{
	if (maintenance->is_cancelled)
		end_cancelled(maintenance);
	else if (maintenance->task == TASK_PACKING)
		end_packing(maintenance);
	else if (maintenance->task == TASK_SUMMARIES)
		end_summaries(maintenance);
	else if (maintenance->task == TASK_JOIN)
		end_join(maintenance, await_job(maintenance));
	else
		end_rollup(maintenance, await_job(maintenance), notes);
}

void maintenance_tend(struct maintenance *maintenance, struct texts *notes)
{
	struct db_store *store = &maintenance->writer->store;

	if (maintenance->finished)
		end_finished(maintenance, notes);
	bool is_packing = maintenance->running && maintenance->task == TASK_PACKING;

	if (is_packing && db_is_crowded(store))
		maintenance_cancel(maintenance);
	if ((maintenance->running && !is_packing) || !maintenance->now)
		return;
	if (maintenance->limits.keep && !maintenance->distrust)
		error_free(db_expire(
			store, maintenance->now -
				       maintenance->limits.keep)); /* tried again at each slice */
	if (maintenance->running)
		return;
	store->quota.rollup_memory = budget_limit(BUDGET_ROLLUP);
	if (start_join(maintenance)) /* it makes room too, and loses nothing */
		return;
	thin_copies(maintenance);
	/* Delete for room only when nothing is left to roll up. Images that are in use may fill a
	 * small cap by themselves, which is no reason to delete the newest samples too. */
	while (!start_rollup(maintenance, notes) && db_is_crowded(store) && db_old_epochs(store) &&
	       (yield_extras(maintenance) || db_make_room(store)))
		continue;
	if (!maintenance->running)
		start_summaries(maintenance);
	if (!maintenance->running)
		start_packing(maintenance);
}

bool maintenance_release(struct maintenance *maintenance)
{
	vec_release(&maintenance->avoided);
	maintenance_cancel(maintenance);
	if (!work_queue_drain_for(maintenance->background, CANCELLING_TIMEOUT)) {
		/* Its result is never committed, and the last sweep deletes its epoch. */
		maintenance->running = false;
		maintenance->writer->store.building = 0;
		maintenance->writer->store.is_summarising = false;
		return false;
	}
	if (maintenance->running)
		end_cancelled(maintenance);
	summariser_release(&maintenance->summariser);
	work_queue_close(TAKE(maintenance->background));
	return true;
}
