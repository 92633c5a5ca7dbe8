#include "daemon/store/writer_thread.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/statvfs.h>

#include "daemon/config/options.h"
#include "daemon/images/translate.h"
#include "daemon/store/forecast.h"
#include "daemon/store/maintenance.h"
#include "libbase/clock.h"
#include "libbase/text/text.h"

/* A power cut takes what was not synced: this, and the slice that was open. */
#define SYNC_INTERVAL (30 * SECOND)
/* What may wait for a stalled disk. A slice counts as some rows more than it has. */
#define MOST_WAITING_ROWS 1500000
#define SLICE_OVERHEAD 200

struct job {
	struct raw_slice *slice; /* NULL if it had to be dropped */
	struct completion completion;
	bool is_reset;
};

struct keeper {
	struct db_writer *writer;
	struct catalog *catalog;
	struct steward steward;
	pthread_t thread;
	int64_t synced_at; /* in the slices' monotonic time */
	bool timeline_fails;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	VEC(struct job) jobs;
	size_t waiting_rows;
	bool closing;
	bool needs_tending;
	bool has_new_limits;
	struct db_limits asked;
	uint64_t unreported[MAX_EVENTS][DB_LOSS_COUNT]; /* losses that no stored slice tells of */
	struct keeper_status status;
	struct texts notes;
};

static size_t weight_of(const struct raw_slice *slice)
{
	return slice->batch.rows.len + slice->batch.tables.frames.len + 2 * slice->batch.ticks.len +
	       SLICE_OVERHEAD;
}

/* With the lock held. */
static void count_dropped(struct keeper *keeper, const struct db_tables *tables)
{
	for (size_t event = 0; event < tables->tallies.len; event++) {
		const struct db_tally *tally = &tables->tallies.at[event];

		for (size_t cause = 0; cause < DB_LOSS_COUNT; cause++)
			keeper->unreported[event][cause] += tally->lost[cause];
		keeper->unreported[event][DB_LOST_STORE] += tally->samples;
		keeper->status.dropped += tally->samples;
	}
}

/* With the lock held. Warns when trouble begins and when it ends, not at every slice. */
static void note_outcome(struct keeper *keeper, const struct error *err)
{
	struct keeper_status *status = &keeper->status;

	if (err && !*status->trouble)
		texts_add(
			&keeper->notes,
			"cannot write to the database: %s; sampling goes on, and what is dropped is counted",
			err->text);
	else if (!err && *status->trouble)
		texts_add(&keeper->notes,
			  "the database takes samples again; %s were dropped so far",
			  show_count(status->dropped).text);
	snprintf(status->trouble, sizeof(status->trouble), "%s", err ? err->text : "");
}

/* After an emergency remount, ext4 takes writes to an open file and feigns their sync. */
static bool is_read_only(const struct keeper *keeper)
{
	struct statvfs fs;

	return fstatvfs(keeper->writer->store.dir, &fs) == 0 && (fs.f_flag & ST_RDONLY);
}

/* The samples are in the log by now, so a failure is only worth a warning, when it begins. */
static void append_ticks(struct keeper *keeper, struct raw_slice *slice)
{
	struct db_writer *writer = keeper->writer;
	struct error *err =
		db_timeline_append(&writer->store, &writer->timeline, &slice->batch,
				   db_space_part(&writer->store.space, 4, slice->timeline_size));
	bool is_news = err && !keeper->timeline_fails;

	keeper->timeline_fails = err;
	pthread_mutex_lock(&keeper->lock);
	if (is_news)
		error_to_note(error_prefix(err, "cannot write the timeline"), &keeper->notes);
	else
		error_free(err);
	pthread_mutex_unlock(&keeper->lock);
}

static struct error *append(struct keeper *keeper, struct raw_slice *slice)
{
	struct db_tables *tables = &slice->batch.tables;

	translate_slice(keeper->catalog, slice);
	pthread_mutex_lock(&keeper->lock);
	for (size_t event = 0; event < MAX_EVENTS; event++) {
		/* A reload may have left fewer events. */
		struct db_tally *tally = &tables->tallies.at[MIN(event, tables->tallies.len - 1)];

		for (size_t cause = 0; cause < DB_LOSS_COUNT; cause++)
			tally->lost[cause] += keeper->unreported[event][cause];
	}
	memset(keeper->unreported, 0, sizeof(keeper->unreported));
	pthread_mutex_unlock(&keeper->lock);
	struct error *err = is_read_only(keeper) ? error_os(EROFS, "cannot write")
						 : steward_append(&keeper->steward, &slice->batch);

	if (!err && slice->batch.ticks.len)
		append_ticks(keeper, slice);
	pthread_mutex_lock(&keeper->lock);
	if (err)
		count_dropped(keeper, tables);
	else
		vec_each(tally, &tables->tallies)
			keeper->status.stored += tally->samples;
	pthread_mutex_unlock(&keeper->lock);
	return err;
}

static struct error *store(struct keeper *keeper, const struct job *job)
{
	if (!job->slice)
		return error_failed("the disk cannot keep up");
	const struct db_slice *times = job->slice->batch.tables.slices.at;
	int64_t now = times->monotonic + times->covered;

	TRY(append(keeper, job->slice));
	if (job->completion.done || now - keeper->synced_at >= SYNC_INTERVAL) {
		TRY(db_sync(keeper->writer));
		keeper->synced_at = now;
		memory_trim();
	}
	return steward_seal_if_due(&keeper->steward, times);
}

static struct error *reset(struct keeper *keeper)
{
	steward_pause(&keeper->steward);
	TRY(db_writer_reset(keeper->writer));
	keeper->steward.log_age = 0;
	pthread_mutex_lock(&keeper->lock);
	memset(keeper->unreported, 0, sizeof(keeper->unreported));
	keeper->status = (struct keeper_status){ .limits = keeper->status.limits };
	pthread_mutex_unlock(&keeper->lock);
	return NULL;
}

/* With the lock held, which it lets go meanwhile. */
static void do_job(struct keeper *keeper)
{
	struct job job = keeper->jobs.at[0];
	size_t weight = job.slice ? weight_of(job.slice) : 0;

	memmove(keeper->jobs.at, keeper->jobs.at + 1, --keeper->jobs.len * sizeof(job));
	pthread_mutex_unlock(&keeper->lock);
	struct error *err = job.is_reset ? reset(keeper) : store(keeper, &job);

	raw_slice_free(job.slice);
	pthread_mutex_lock(&keeper->lock);
	note_outcome(keeper, err);
	if (job.completion.done)
		job.completion.done(job.completion.context, err);
	else
		error_free(err);
	keeper->waiting_rows -= weight;
	keeper->needs_tending = true;
	pthread_cond_broadcast(&keeper->changed);
}

/* The same. */
static void apply_limits(struct keeper *keeper)
{
	struct db_limits asked = keeper->asked;

	keeper->has_new_limits = false;
	pthread_mutex_unlock(&keeper->lock);
	steward_pause(&keeper->steward);
	keeper->steward.limits = db_writer_limit(keeper->writer, asked, DAEMON_LIMITS);
	pthread_mutex_lock(&keeper->lock);
	keeper->status.limits = keeper->steward.limits;
}

/* The same. */
static void tend(struct keeper *keeper)
{
	scoped(texts_release) struct texts notes = { 0 };
	const struct db_manifest *manifest = &keeper->writer->store.manifest;

	keeper->needs_tending = false;
	if (keeper->has_new_limits)
		apply_limits(keeper);
	pthread_mutex_unlock(&keeper->lock);
	steward_tend(&keeper->steward, &notes);
	pthread_mutex_lock(&keeper->lock);
	texts_move(&keeper->notes, &notes);
	keeper->status.history = manifest->epochs.len
					 ? keeper->steward.now - manifest->epochs.at->start
					 : keeper->steward.log_age;
	keeper->status.outlook = outlook_retention(manifest,
						   (struct growth){ keeper->writer->log_size,
								    keeper->steward.log_age },
						   keeper->steward.limits)
					 ?: keeper->status.outlook;
}

static void *serve(void *argument)
{
	struct keeper *keeper = argument;

	pthread_mutex_lock(&keeper->lock);
	while (keeper->jobs.len || !keeper->closing) {
		if (keeper->needs_tending)
			tend(keeper);
		if (keeper->jobs.len)
			do_job(keeper);
		else if (!keeper->needs_tending && !keeper->closing)
			pthread_cond_wait(&keeper->changed, &keeper->lock);
	}
	pthread_mutex_unlock(&keeper->lock);
	return NULL;
}

static void wake(void *context)
{
	struct keeper *keeper = context;

	pthread_mutex_lock(&keeper->lock);
	keeper->needs_tending = true;
	pthread_cond_broadcast(&keeper->changed);
	pthread_mutex_unlock(&keeper->lock);
}

struct error *keeper_start(struct db_writer *writer, struct catalog *catalog,
			   struct db_limits limits, struct keeper **out)
{
	struct keeper *keeper = ecalloc(1, sizeof(*keeper));

	keeper->writer = writer;
	keeper->catalog = catalog;
	keeper->steward = (struct steward){ .writer = writer,
					    .catalog = catalog,
					    .limits = limits,
					    .wake = wake,
					    .context = keeper };
	keeper->status.limits = limits;
	keeper->synced_at = clock_monotonic();
	pthread_mutex_init(&keeper->lock, NULL);
	pthread_cond_init(&keeper->changed, NULL);
	int errnum = pthread_create(&keeper->thread, NULL, serve, keeper);

	if (errnum) {
		free(keeper);
		return error_os(errnum, "cannot start a thread");
	}
	*out = keeper;
	return NULL;
}

void keeper_submit(struct keeper *keeper, struct raw_slice *slice, struct completion completion)
{
	pthread_mutex_lock(&keeper->lock);
	if (keeper->waiting_rows > MOST_WAITING_ROWS) {
		count_dropped(keeper, &slice->batch.tables);
		raw_slice_free(TAKE(slice));
	} else {
		keeper->waiting_rows += weight_of(slice);
	}
	if (slice || completion.done)
		vec_add(&keeper->jobs, { slice, completion, false });
	pthread_cond_broadcast(&keeper->changed);
	pthread_mutex_unlock(&keeper->lock);
}

void keeper_limit(struct keeper *keeper, struct db_limits asked)
{
	pthread_mutex_lock(&keeper->lock);
	keeper->asked = asked;
	keeper->has_new_limits = keeper->needs_tending = true;
	pthread_cond_broadcast(&keeper->changed);
	pthread_mutex_unlock(&keeper->lock);
}

struct outcome {
	bool known;
	struct error *err;
};

static void take_outcome(void *outcome, struct error *err)
{
	*(struct outcome *)outcome = (struct outcome){ true, err };
}

struct error *keeper_reset(struct keeper *keeper)
{
	struct outcome outcome = { 0 };

	pthread_mutex_lock(&keeper->lock);
	vec_add(&keeper->jobs, { .completion = { take_outcome, &outcome }, .is_reset = true });
	pthread_cond_broadcast(&keeper->changed);
	while (!outcome.known)
		pthread_cond_wait(&keeper->changed, &keeper->lock);
	pthread_mutex_unlock(&keeper->lock);
	return outcome.err;
}

struct keeper_status keeper_status(struct keeper *keeper)
{
	pthread_mutex_lock(&keeper->lock);
	struct keeper_status status = keeper->status;

	pthread_mutex_unlock(&keeper->lock);
	return status;
}

void keeper_take_notes(struct keeper *keeper, struct texts *notes)
{
	pthread_mutex_lock(&keeper->lock);
	texts_move(notes, &keeper->notes);
	pthread_mutex_unlock(&keeper->lock);
}

struct error *keeper_finish(struct keeper *keeper, struct keeper_status *last)
{
	pthread_mutex_lock(&keeper->lock);
	keeper->closing = true;
	pthread_cond_broadcast(&keeper->changed);
	pthread_mutex_unlock(&keeper->lock);
	pthread_join(keeper->thread, NULL);
	steward_release(&keeper->steward);
	struct error *err = steward_seal(&keeper->steward, false);

	if (err) {
		/* Reports read the log as well, and the next start seals it. */
		error_free(db_sync(keeper->writer));
		err = error_wrap(err, "cannot seal the log");
	} else if (*keeper->status.trouble) {
		err = error_failed("the last samples were dropped: %s", keeper->status.trouble);
	}
	*last = keeper->status;
	texts_release(&keeper->notes);
	vec_release(&keeper->jobs);
	free(keeper);
	return err ? error_remedy(err,
				  "make room on the database's file system, or make it writable")
		   : NULL;
}
