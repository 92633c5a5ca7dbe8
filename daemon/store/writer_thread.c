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
#define MAX_WAITING_ROWS 1500000
#define SLICE_OVERHEAD 200

struct job {
	struct raw_slice *slice; /* NULL if it had to be dropped */
	struct completion completion;
	bool is_reset;
};

struct writer_thread {
	struct db_writer *writer;
	struct image_cache *image_cache;
	struct maintenance maintenance;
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
	struct writer_thread_status status;
	struct texts notes;
};

static size_t weight_of(const struct raw_slice *slice)
{
	return slice->batch.rows.len + slice->batch.tables.frames.len +
	       2 * slice->batch.samples.len + SLICE_OVERHEAD;
}

/* With the lock held. */
static void count_dropped(struct writer_thread *writer_thread, const struct db_tables *tables)
{
	for (size_t event = 0; event < tables->event_stats.len; event++) {
		const struct db_event_stats *stats = &tables->event_stats.at[event];

		for (size_t cause = 0; cause < DB_LOSS_COUNT; cause++)
			writer_thread->unreported[event][cause] += stats->lost[cause];
		writer_thread->unreported[event][DB_LOST_STORE] += stats->samples;
		writer_thread->status.dropped += stats->samples;
	}
}

/* With the lock held. Warns when trouble begins and when it ends, not at every slice. */
static void note_outcome(struct writer_thread *writer_thread, const struct error *err)
{
	struct writer_thread_status *status = &writer_thread->status;

	if (err && !*status->trouble)
		texts_add(
			&writer_thread->notes,
			"cannot write to the database: %s; sampling goes on, and what is dropped is counted",
			err->text);
	else if (!err && *status->trouble)
		texts_add(&writer_thread->notes,
			  "the database takes samples again; %s were dropped so far",
			  show_count(status->dropped).text);
	snprintf(status->trouble, sizeof(status->trouble), "%s", err ? err->text : "");
}

/* After an emergency remount, ext4 takes writes to an open file and feigns their sync. */
static bool is_read_only(const struct writer_thread *writer_thread)
{
	struct statvfs fs;

	return fstatvfs(writer_thread->writer->store.dir, &fs) == 0 && (fs.f_flag & ST_RDONLY);
}

/* The samples are in the log by now, so a failure is only worth a warning, when it begins. */
static void append_timeline(struct writer_thread *writer_thread, struct raw_slice *slice)
{
	struct db_writer *writer = writer_thread->writer;
	struct error *err = db_timeline_append(
		&writer->store, &writer->timeline, &slice->batch,
		MIN(db_quota_share(&writer->store.quota, DB_SHARE_TIMELINE), slice->timeline_size));
	bool is_news = err && !writer_thread->timeline_fails;

	writer_thread->timeline_fails = err;
	pthread_mutex_lock(&writer_thread->lock);
	if (is_news)
		error_to_note(error_prefix(err, "cannot write the timeline"),
			      &writer_thread->notes);
	else
		error_free(err);
	pthread_mutex_unlock(&writer_thread->lock);
}

static struct error *append(struct writer_thread *writer_thread, struct raw_slice *slice)
{
	struct db_tables *tables = &slice->batch.tables;

	translate_slice(writer_thread->image_cache, slice);
	pthread_mutex_lock(&writer_thread->lock);
	for (size_t event = 0; event < MAX_EVENTS; event++) {
		/* A reload may have left fewer events. */
		struct db_event_stats *stats =
			&tables->event_stats.at[MIN(event, tables->event_stats.len - 1)];

		for (size_t cause = 0; cause < DB_LOSS_COUNT; cause++)
			stats->lost[cause] += writer_thread->unreported[event][cause];
	}
	memset(writer_thread->unreported, 0, sizeof(writer_thread->unreported));
	pthread_mutex_unlock(&writer_thread->lock);
	struct error *err =
		is_read_only(writer_thread)
			? error_os(EROFS, "cannot write")
			: maintenance_append(&writer_thread->maintenance, &slice->batch);

	if (!err && slice->batch.samples.len)
		append_timeline(writer_thread, slice);
	pthread_mutex_lock(&writer_thread->lock);
	if (err)
		count_dropped(writer_thread, tables);
	else
		vec_each(stats, &tables->event_stats)
			writer_thread->status.stored += stats->samples;
	pthread_mutex_unlock(&writer_thread->lock);
	return err;
}

static struct error *store(struct writer_thread *writer_thread, const struct job *job)
{
	if (!job->slice)
		return error_failed("the disk cannot keep up");
	const struct db_slice *times = job->slice->batch.tables.slices.at;
	int64_t now = times->monotonic + times->covered;

	TRY(append(writer_thread, job->slice));
	if (job->completion.done || now - writer_thread->synced_at >= SYNC_INTERVAL) {
		TRY(db_sync(writer_thread->writer));
		writer_thread->synced_at = now;
		memory_trim();
	}
	return maintenance_seal_if_due(&writer_thread->maintenance);
}

static struct error *reset(struct writer_thread *writer_thread)
{
	maintenance_pause(&writer_thread->maintenance);
	TRY(db_writer_reset(writer_thread->writer));
	pthread_mutex_lock(&writer_thread->lock);
	memset(writer_thread->unreported, 0, sizeof(writer_thread->unreported));
	writer_thread->status =
		(struct writer_thread_status){ .limits = writer_thread->status.limits };
	pthread_mutex_unlock(&writer_thread->lock);
	return NULL;
}

/* With the lock held, which it lets go meanwhile. */
static void do_job(struct writer_thread *writer_thread)
{
	struct job job = writer_thread->jobs.at[0];
	size_t weight = job.slice ? weight_of(job.slice) : 0;

	memmove(writer_thread->jobs.at, writer_thread->jobs.at + 1,
		--writer_thread->jobs.len * sizeof(job));
	pthread_mutex_unlock(&writer_thread->lock);
	struct error *err = job.is_reset ? reset(writer_thread) : store(writer_thread, &job);

	raw_slice_free(job.slice);
	pthread_mutex_lock(&writer_thread->lock);
	note_outcome(writer_thread, err);
	if (job.completion.done)
		job.completion.done(job.completion.context, err);
	else
		error_free(err);
	writer_thread->waiting_rows -= weight;
	writer_thread->needs_tending = true;
	pthread_cond_broadcast(&writer_thread->changed);
}

/* The same. */
static void apply_limits(struct writer_thread *writer_thread)
{
	struct db_limits asked = writer_thread->asked;

	writer_thread->has_new_limits = false;
	pthread_mutex_unlock(&writer_thread->lock);
	maintenance_pause(&writer_thread->maintenance);
	writer_thread->maintenance.limits =
		db_writer_limit(writer_thread->writer, asked, DAEMON_LIMITS);
	pthread_mutex_lock(&writer_thread->lock);
	writer_thread->status.limits = writer_thread->maintenance.limits;
}

/* The same. */
static void tend(struct writer_thread *writer_thread)
{
	scoped(texts_release) struct texts notes = { 0 };
	const struct db_manifest *manifest = &writer_thread->writer->store.manifest;

	writer_thread->needs_tending = false;
	if (writer_thread->has_new_limits)
		apply_limits(writer_thread);
	pthread_mutex_unlock(&writer_thread->lock);
	maintenance_tend(&writer_thread->maintenance, &notes);
	pthread_mutex_lock(&writer_thread->lock);
	texts_move(&writer_thread->notes, &notes);
	writer_thread->status.history =
		manifest->epochs.len ? writer_thread->maintenance.now - manifest->epochs.at->start
				     : writer_thread->writer->extent.age;
	writer_thread->status.forecast =
		forecast_retention(manifest,
				   (struct growth){ writer_thread->writer->extent.size,
						    writer_thread->writer->extent.age },
				   writer_thread->maintenance.limits)
			?: writer_thread->status.forecast;
}

static void *serve(void *argument)
{
	struct writer_thread *writer_thread = argument;

	pthread_mutex_lock(&writer_thread->lock);
	while (writer_thread->jobs.len || !writer_thread->closing) {
		if (writer_thread->needs_tending)
			tend(writer_thread);
		if (writer_thread->jobs.len)
			do_job(writer_thread);
		else if (!writer_thread->needs_tending && !writer_thread->closing)
			pthread_cond_wait(&writer_thread->changed, &writer_thread->lock);
	}
	pthread_mutex_unlock(&writer_thread->lock);
	return NULL;
}

static void wake(void *context)
{
	struct writer_thread *writer_thread = context;

	pthread_mutex_lock(&writer_thread->lock);
	writer_thread->needs_tending = true;
	pthread_cond_broadcast(&writer_thread->changed);
	pthread_mutex_unlock(&writer_thread->lock);
}

struct error *writer_thread_start(struct db_writer *writer, struct image_cache *image_cache,
				  struct db_limits limits, struct writer_thread **out)
{
	struct writer_thread *writer_thread = ecalloc(1, sizeof(*writer_thread));

	writer_thread->writer = writer;
	writer_thread->image_cache = image_cache;
	writer_thread->maintenance = (struct maintenance){ .writer = writer,
							   .image_cache = image_cache,
							   .limits = limits,
							   .wake = wake,
							   .context = writer_thread };
	writer_thread->status.limits = limits;
	writer_thread->synced_at = clock_monotonic();
	pthread_mutex_init(&writer_thread->lock, NULL);
	pthread_cond_init(&writer_thread->changed, NULL);
	int errnum = pthread_create(&writer_thread->thread, NULL, serve, writer_thread);

	if (errnum) {
		free(writer_thread);
		return error_os(errnum, "cannot start a thread");
	}
	*out = writer_thread;
	return NULL;
}

void writer_thread_submit(struct writer_thread *writer_thread, struct raw_slice *slice,
			  struct completion completion)
{
	pthread_mutex_lock(&writer_thread->lock);
	if (writer_thread->waiting_rows > MAX_WAITING_ROWS) {
		count_dropped(writer_thread, &slice->batch.tables);
		raw_slice_free(TAKE(slice));
	} else {
		writer_thread->waiting_rows += weight_of(slice);
	}
	if (slice || completion.done)
		vec_add(&writer_thread->jobs, { slice, completion, false });
	pthread_cond_broadcast(&writer_thread->changed);
	pthread_mutex_unlock(&writer_thread->lock);
}

void writer_thread_limit(struct writer_thread *writer_thread, struct db_limits asked)
{
	pthread_mutex_lock(&writer_thread->lock);
	writer_thread->asked = asked;
	writer_thread->has_new_limits = writer_thread->needs_tending = true;
	pthread_cond_broadcast(&writer_thread->changed);
	pthread_mutex_unlock(&writer_thread->lock);
}

struct outcome {
	bool known;
	struct error *err;
};

static void take_outcome(void *outcome, struct error *err)
{
	*(struct outcome *)outcome = (struct outcome){ true, err };
}

struct error *writer_thread_reset(struct writer_thread *writer_thread)
{
	struct outcome outcome = { 0 };

	pthread_mutex_lock(&writer_thread->lock);
	vec_add(&writer_thread->jobs,
		{ .completion = { take_outcome, &outcome }, .is_reset = true });
	pthread_cond_broadcast(&writer_thread->changed);
	while (!outcome.known)
		pthread_cond_wait(&writer_thread->changed, &writer_thread->lock);
	pthread_mutex_unlock(&writer_thread->lock);
	return outcome.err;
}

struct writer_thread_status writer_thread_status(struct writer_thread *writer_thread)
{
	pthread_mutex_lock(&writer_thread->lock);
	struct writer_thread_status status = writer_thread->status;

	pthread_mutex_unlock(&writer_thread->lock);
	return status;
}

void writer_thread_take_notes(struct writer_thread *writer_thread, struct texts *notes)
{
	pthread_mutex_lock(&writer_thread->lock);
	texts_move(notes, &writer_thread->notes);
	pthread_mutex_unlock(&writer_thread->lock);
}

struct error *writer_thread_finish(struct writer_thread *writer_thread,
				   struct writer_thread_status *last)
{
	pthread_mutex_lock(&writer_thread->lock);
	writer_thread->closing = true;
	pthread_cond_broadcast(&writer_thread->changed);
	pthread_mutex_unlock(&writer_thread->lock);
	pthread_join(writer_thread->thread, NULL);
	maintenance_release(&writer_thread->maintenance);
	struct error *err = maintenance_seal(&writer_thread->maintenance, false);

	if (err) {
		/* Reports read the log as well, and the next start seals it. */
		error_free(db_sync(writer_thread->writer));
		err = error_wrap(err, "cannot seal the log");
	} else if (*writer_thread->status.trouble) {
		err = error_failed("the last samples were dropped: %s",
				   writer_thread->status.trouble);
	}
	*last = writer_thread->status;
	texts_release(&writer_thread->notes);
	vec_release(&writer_thread->jobs);
	free(writer_thread);
	return err ? error_remedy(err,
				  "make room on the database's file system, or make it writable")
		   : NULL;
}
