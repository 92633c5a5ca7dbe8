#include "daemon/store/maintenance.h"

#include <sys/resource.h>
#include <sys/syscall.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libdb/images/copies.h"
#include "libdb/images/images.h"

#define MOST_IMAGE_BYTES (256 << 20)
/* What copies give up at a time when samples find no room. */
#define MOST_YIELDED (32 << 20)
#define LOWEST_PRIORITY 19
#define IOPRIO_OF_THREAD 1
#define IOPRIO_LOWEST_BEST_EFFORT (2 << 13 | 7)

static void *work(void *argument)
{
	struct steward *steward = argument;

	/* On Linux both concern only the calling thread. */
	setpriority(PRIO_PROCESS, 0, LOWEST_PRIORITY);
	syscall(SYS_ioprio_set, IOPRIO_OF_THREAD, 0, IOPRIO_LOWEST_BEST_EFFORT);
	if (steward->is_packing)
		db_copies_pack(catalog_ledger(steward->catalog), &steward->job.cancelled);
	else
		steward->outcome = db_rollup_run(&steward->job);
	steward->finished = true;
	steward->wake(steward->context);
	return NULL;
}

static struct error *join(struct steward *steward)
{
	pthread_join(steward->thread, NULL);
	steward->running = false;
	steward->finished = false;
	return TAKE(steward->outcome);
}

static void end_packing(struct steward *steward)
{
	error_free(join(steward));
	steward->wants_packing = steward->job.cancelled;
	steward->is_packing = false;
	steward->job.cancelled = false;
	steward->copies_packed = db_copies_size(&steward->writer->store.space);
}

void steward_pause(struct steward *steward)
{
	if (!steward->running)
		return;
	steward->job.cancelled = true;
	if (steward->is_packing)
		end_packing(steward);
	else
		error_free(db_rollup_end(&steward->writer->store, &steward->job, join(steward)));
}

static bool yield_copies(struct steward *steward)
{
	return db_ledger_yield(catalog_ledger(steward->catalog),
			       db_space_part(&steward->writer->store.space, 32, MOST_YIELDED));
}

/* Takes over the error if it is for want of room, and room could be made. Copies go first,
 * then the timeline; and only the cap, not a full disk, costs samples. */
static bool made_room(struct steward *steward, struct error *err)
{
	int errnum = err ? err->errnum : 0;

	if (errnum != DB_OVER_CAP && errnum != ENOSPC && errnum != EDQUOT)
		return false;
	if (!yield_copies(steward) && !db_timeline_yield(&steward->writer->store)) {
		if (errnum != DB_OVER_CAP)
			return false;
		if (steward->running)
			steward_pause(steward);
		else if (!catalog_await_copies(steward->catalog) &&
			 !db_make_room(&steward->writer->store))
			return false;
	}
	error_free(err);
	return true;
}

static void follow_clock(struct steward *steward, const struct db_tables *tables)
{
	struct db_store *store = &steward->writer->store;
	const struct db_slice *slice = tables->slices.at;
	const char *boot_id = db_text(tables, tables->setups.at[slice->setup].boot_id);

	if (!steward->now)
		db_leaps_load(&store->leaps, store->dir, &store->manifest);
	/* Nothing but the clock says how long a machine was off, and it may yet be set right. */
	if (store->leaps.end && !streq(boot_id, store->leaps.boot_id) &&
	    slice->start - store->leaps.end > DAY)
		steward->distrust = HOUR;
	steward->distrust = MAX(steward->distrust - slice->covered, 0);
	steward->now = slice->end;
	db_leaps_note(&store->leaps, tables);
}

struct error *steward_append(struct steward *steward, struct db_batch *batch)
{
	const struct db_slice *slice = batch->tables.slices.at;
	struct error *err;

	steward->log_age += slice->covered;
	do
		err = db_append(steward->writer, batch);
	while (made_room(steward, err));
	follow_clock(steward, &batch->tables);
	return err;
}

static uint64_t image_budget(struct steward *steward)
{
	return db_space_part(&steward->writer->store.space, 4, MOST_IMAGE_BYTES);
}

/* Only with an empty log: its rows have no names of their own. */
static void collect_images(struct steward *steward)
{
	struct db_store *store = &steward->writer->store;
	struct db_ledger *ledger = catalog_ledger(steward->catalog);
	int64_t keep = steward->limits.keep;
	int64_t cutoff = keep ? steward->now - keep : INT64_MIN;

	vec_each(epoch, &store->manifest.epochs)
		cutoff = MIN(cutoff, epoch->start);
	db_timeline_expire(store, cutoff);
	db_ledger_save(ledger);
	if (db_images_size(&store->space) > image_budget(steward))
		catalog_trim(steward->catalog);
	db_images_collect(&store->space, image_budget(steward) / 2, cutoff);
	db_space_measure(&store->space, &store->manifest);
	db_ledger_review(ledger);
	steward->images_kept = db_images_size(&store->space);
}

struct error *steward_seal(struct steward *steward, bool go_on)
{
	struct error *err;

	do
		err = db_seal(steward->writer, go_on);
	while (made_room(steward, err));
	if (!err) {
		steward->log_age = 0;
		collect_images(steward);
		memory_trim();
	}
	return err;
}

struct error *steward_seal_if_due(struct steward *steward, const struct db_slice *slice)
{
	const struct db_limits *limits = &steward->limits;
	uint64_t images = db_images_size(&steward->writer->store.space);
	/* Only epochs can be rolled up or expired, so short limits need short logs. */
	int64_t longest = MIN(limits->keep ? limits->keep / 4 : HOUR,
			      limits->keep_detail ? limits->keep_detail : HOUR);
	bool new_hour = slice->start / HOUR != slice->end / HOUR;

	if (new_hour)
		steward->avoided.len = 0; /* their trouble may have passed */
	if (new_hour || steward->log_age >= MIN(longest, HOUR) ||
	    (images > image_budget(steward) &&
	     images > steward->images_kept + image_budget(steward) / 4))
		return steward_seal(steward, true);
	return NULL;
}

static void end_rollup(struct steward *steward, struct error *outcome, struct texts *notes)
{
	struct db_store *store = &steward->writer->store;
	size_t avoided = steward->avoided.len;

	vec_each(input, &steward->job.inputs)
		vec_add(&steward->avoided, input->number);
	struct error *err = db_rollup_end(store, &steward->job, outcome);

	steward->wants_packing |= !err;
	if (!err || made_room(steward, err))
		steward->avoided.len = avoided;
	else if (err->kind == ERROR_CORRUPT || err->errnum == ENOENT)
		error_to_note(error_remedy(error_prefix(err, "cannot roll up"),
					   "stop the daemon, and run 'everprof check --repair'"),
			      notes);
	else
		error_to_note(error_prefix(err, "cannot roll up"), notes);
	memory_trim();
}

static bool start_rollup(struct steward *steward, struct texts *notes)
{
	struct db_store *store = &steward->writer->store;
	struct db_limits limits = steward->limits;

	if (steward->distrust)
		limits.keep_detail = 0;
	if (!db_plan_rollup(store, &limits, steward->now, &steward->avoided, &steward->job))
		return false;
	struct error *err = db_rollup_begin(store, &steward->job);
	int errnum = err ? 0 : pthread_create(&steward->thread, NULL, work, steward);

	steward->running = !err && !errnum;
	if (!steward->running)
		end_rollup(steward, err ? err : error_os(errnum, "cannot start a thread"), notes);
	return true;
}

/* After a roll-up; and when copies are about to displace one another, if many are new. */
static void start_packing(struct steward *steward)
{
	uint64_t budget = db_ledger_budget(catalog_ledger(steward->catalog));
	uint64_t size = db_copies_size(&steward->writer->store.space);

	steward->copies_packed = MIN(steward->copies_packed, size);
	if (!size || (!steward->wants_packing &&
		      (size < budget / 4 * 3 || size < steward->copies_packed + budget / 8)))
		return;
	steward->is_packing = true;
	steward->running = pthread_create(&steward->thread, NULL, work, steward) == 0;
	if (!steward->running)
		steward->is_packing = false;
}

/* Samples lose no detail while copies have more than an eighth of the cap. */
static void thin_copies(struct steward *steward)
{
	struct db_store *store = &steward->writer->store;

	while (db_is_crowded(store) &&
	       db_copies_size(&store->space) > db_space_part(&store->space, 8, UINT64_MAX) &&
	       yield_copies(steward))
		continue;
}

void steward_tend(struct steward *steward, struct texts *notes)
{
	struct db_store *store = &steward->writer->store;

	if (steward->finished && steward->is_packing)
		end_packing(steward);
	else if (steward->finished)
		end_rollup(steward, join(steward), notes);
	if (steward->is_packing && db_is_crowded(store))
		steward_pause(steward);
	if (steward->running || !steward->now)
		return;
	if (steward->limits.keep && !steward->distrust)
		error_free(db_expire(store,
				     steward->now -
					     steward->limits.keep)); /* tried again at each slice */
	thin_copies(steward);
	/* Deleting for room comes only when nothing is left to coarsen. Images that are in use may
	 * crowd a small cap by themselves, which is no reason to delete the newest samples too. */
	while (!start_rollup(steward, notes) && db_is_crowded(store) && db_old_epochs(store) &&
	       (yield_copies(steward) || db_timeline_yield(store) || db_make_room(store)))
		continue;
	if (!steward->running)
		start_packing(steward);
}

void steward_release(struct steward *steward)
{
	steward_pause(steward);
	vec_release(&steward->avoided);
}
