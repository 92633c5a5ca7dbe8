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

/* A power cut loses what was not synced: up to this much time, and the open slice. */
#define SYNC_INTERVAL (30 * SECOND)
/* The memory of a slice that waits for the disk. */
#define BYTES_PER_ROW 44
#define SLICE_OVERHEAD 200 /* in rows */

struct job {
	enum {
		JOB_STORE,
		JOB_RESET,
		JOB_LIMITS,
		JOB_TEND
	} kind;
	struct raw_slice *slice; /* to store; NULL if it had to be dropped */
	struct db_limits limits; /* to apply */
	struct completion completion;
};

struct losses {
	uint64_t of[MAX_EVENTS][DB_LOSS_COUNT];
};

struct writer_thread {
	struct db_writer *writer;
	const struct images *images;
	struct maintenance maintenance;
	struct work_queue *queue;
	int64_t synced_at; /* in the slices' monotonic time */
	bool timeline_fails;
	atomic_bool closing;

	pthread_mutex_t lock;
	size_t waiting_rows, max_waiting_rows;
	struct losses unreported;  /* not yet in a stored slice */
	unsigned resets;	   /* that are queued */
	struct losses after_reset; /* of slices that came after those, and must outlive them */
	struct writer_thread_status status;
	struct texts notes;
};

static size_t weight_of(const struct raw_slice *slice)
{
	return slice->rows.len + slice->frames.len + 2 * slice->batch.samples.len + SLICE_OVERHEAD;
}

/* Call with the lock held. */
static void count_dropped(struct writer_thread *w, struct losses *losses,
			  const struct db_tables *tables)
{
	for (size_t event = 0; event < tables->event_stats.len; event++) {
		const struct db_event_stats *stats = &tables->event_stats.at[event];

		for (size_t cause = 0; cause < DB_LOSS_COUNT; cause++)
			losses->of[event][cause] += stats->lost[cause];
		losses->of[event][DB_LOST_STORE] += stats->samples;
		w->status.dropped += stats->samples;
	}
}

/* Call with the lock held. Warns when trouble begins and when it ends, not at every slice. */
static void note_outcome(struct writer_thread *w, const struct error *err)
{
	struct writer_thread_status *status = &w->status;

	if (err && !*status->trouble)
		texts_add(
			&w->notes,
			"cannot write to the database: %s; sampling goes on, and what is dropped is counted",
			err->text);
	else if (!err && *status->trouble)
		texts_add(&w->notes, "the database takes samples again; %s were dropped so far",
			  show_count(status->dropped).text);
	snprintf(status->trouble, sizeof(status->trouble), "%s", err ? err->text : "");
}

/* After an emergency read-only remount, ext4 still accepts writes to an open file, and pretends to
 * sync them. */
static bool is_read_only(const struct writer_thread *w)
{
	struct statvfs fs;

	return fstatvfs(w->writer->store.dir, &fs) == 0 && (fs.f_flag & ST_RDONLY);
}

/* The samples are in the log by now, so a failure only causes a warning, once until a write
 * succeeds. */
static void append_timeline(struct writer_thread *w, struct raw_slice *slice)
{
	struct db_writer *writer = w->writer;
	struct error *err = db_timeline_append(
		&writer->store, &writer->timeline, &slice->batch,
		MIN(db_quota_share(&writer->store.quota, DB_SHARE_TIMELINE), slice->timeline_size));
	bool is_news = err && !w->timeline_fails;

	w->timeline_fails = err;
	pthread_mutex_lock(&w->lock);
	if (is_news)
		error_to_note(error_prefix(err, "cannot write the timeline"), &w->notes);
	else
		error_free(err);
	pthread_mutex_unlock(&w->lock);
}

static struct error *append(struct writer_thread *w, struct raw_slice *slice)
{
	struct db_tables *tables = &slice->batch.tables;

	translate_slice(w->images, slice);
	pthread_mutex_lock(&w->lock);
	for (size_t event = 0; event < MAX_EVENTS; event++)
		raw_slice_add_losses(slice, event, w->unreported.of[event]);
	w->unreported = (struct losses){ 0 };
	pthread_mutex_unlock(&w->lock);
	struct error *err = is_read_only(w) ? error_os(EROFS, "cannot write")
					    : maintenance_append(&w->maintenance, &slice->batch);

	if (!err && slice->batch.samples.len)
		append_timeline(w, slice);
	pthread_mutex_lock(&w->lock);
	if (err)
		count_dropped(w, &w->unreported, tables);
	else
		vec_each(stats, &tables->event_stats)
			w->status.stored += stats->samples;
	pthread_mutex_unlock(&w->lock);
	return err;
}

static struct error *store(struct writer_thread *w, const struct job *job)
{
	if (!job->slice)
		return error_failed("the disk cannot keep up");
	const struct db_slice *times = job->slice->batch.tables.slices.at;
	int64_t now = times->monotonic + times->covered;

	TRY(append(w, job->slice));
	if (job->completion.done || now - w->synced_at >= SYNC_INTERVAL) {
		TRY(db_sync(w->writer));
		w->synced_at = now;
		memory_trim();
	}
	return maintenance_seal_if_due(&w->maintenance);
}

static struct error *reset(struct writer_thread *w)
{
	maintenance_cancel(&w->maintenance);
	struct error *err = db_writer_reset(w->writer);

	image_cache_start_afresh(w->images->cache); /* even a failure may have deleted names */
	pthread_mutex_lock(&w->lock);
	if (!err) {
		w->unreported = (struct losses){ 0 };
		w->status = (struct writer_thread_status){ .limits = w->status.limits };
	}
	for (size_t event = 0; event < MAX_EVENTS; event++) {
		for (size_t cause = 0; cause < DB_LOSS_COUNT; cause++)
			w->unreported.of[event][cause] += w->after_reset.of[event][cause];
		w->status.dropped += err ? 0 : w->after_reset.of[event][DB_LOST_STORE];
	}
	w->after_reset = (struct losses){ 0 };
	w->resets--;
	pthread_mutex_unlock(&w->lock);
	return err;
}

/* Does a job that writes to the database, and tells its completion the outcome. */
static void write_and_complete(struct writer_thread *w, const struct job *job)
{
	size_t weight = job->slice ? weight_of(job->slice) : 0;
	struct error *err = job->kind == JOB_RESET ? reset(w) : store(w, job);

	raw_slice_free(job->slice);
	pthread_mutex_lock(&w->lock);
	note_outcome(w, err);
	if (job->completion.done)
		job->completion.done(job->completion.context, err);
	else
		error_free(err);
	w->waiting_rows -= weight;
	pthread_mutex_unlock(&w->lock);
}

/* Lets maintenance take its next step, and brings the status up to date. */
static void tend(struct writer_thread *w)
{
	scoped(texts_release) struct texts notes = { 0 };
	const struct db_manifest *manifest = &w->writer->store.manifest;
	const struct db_log_extent *log = &w->writer->extent;

	maintenance_tend(&w->maintenance, &notes);
	pthread_mutex_lock(&w->lock);
	texts_move(&w->notes, &notes);
	w->status.limits = w->maintenance.limits;
	w->status.history =
		manifest->epochs.len ? w->maintenance.now - manifest->epochs.at->start : log->age;
	w->status.forecast = forecast_retention(manifest, (struct growth){ log->size, log->age },
						w->maintenance.limits)
				     ?: w->status.forecast;
	pthread_mutex_unlock(&w->lock);
}

static void run(void *context, void *own, void *argument)
{
	struct writer_thread *w = context;
	scoped(free_pointer) struct job *job = argument;

	(void)own;
	if (job->kind == JOB_LIMITS) {
		maintenance_cancel(&w->maintenance);
		w->maintenance.limits = db_writer_limit(w->writer, job->limits, DAEMON_LIMITS);
	} else if (job->kind != JOB_TEND) {
		write_and_complete(w, job);
	}
	if (!w->closing)
		tend(w);
}

static void push(struct writer_thread *w, struct job job)
{
	work_queue_push(w->queue, memcpy(ecalloc(1, sizeof(job)), &job, sizeof(job)));
	work_queue_kick(w->queue);
}

static void wake(void *w)
{
	push(w, (struct job){ .kind = JOB_TEND });
}

struct error *writer_thread_start(struct db_writer *writer, const struct images *images,
				  struct db_limits limits, struct writer_thread **out)
{
	struct writer_thread *w = ecalloc(1, sizeof(*w));

	w->writer = writer;
	w->images = images;
	w->maintenance = (struct maintenance){
		.writer = writer, .images = images, .limits = limits, .wake = wake, .context = w
	};
	w->status.limits = limits;
	w->synced_at = clock_monotonic();
	pthread_mutex_init(&w->lock, NULL);
	struct error *err =
		work_queue_new_serial(run, w, &w->queue) ?: maintenance_start(&w->maintenance);

	if (err && w->queue)
		work_queue_close(w->queue);
	if (!err)
		*out = w;
	else
		free(w);
	return err;
}

void writer_thread_submit(struct writer_thread *w, struct raw_slice *slice,
			  struct completion completion)
{
	pthread_mutex_lock(&w->lock);
	if (w->waiting_rows > w->max_waiting_rows) {
		count_dropped(w, w->resets ? &w->after_reset : &w->unreported,
			      &slice->batch.tables);
		raw_slice_free(TAKE(slice));
	} else {
		w->waiting_rows += weight_of(slice);
	}
	pthread_mutex_unlock(&w->lock);
	if (slice || completion.done)
		push(w, (struct job){ JOB_STORE, .slice = slice, .completion = completion });
}

void writer_thread_share_memory(struct writer_thread *w, struct memory_shares shares)
{
	w->writer->store.quota.merge_memory = shares.merge;
	pthread_mutex_lock(&w->lock);
	w->max_waiting_rows = shares.waiting_slices / BYTES_PER_ROW;
	pthread_mutex_unlock(&w->lock);
}

void writer_thread_limit(struct writer_thread *w, struct db_limits asked)
{
	push(w, (struct job){ JOB_LIMITS, .limits = asked });
}

void writer_thread_reset(struct writer_thread *w, struct completion completion)
{
	pthread_mutex_lock(&w->lock);
	w->resets++;
	pthread_mutex_unlock(&w->lock);
	image_cache_hold(w->images->cache);
	push(w, (struct job){ JOB_RESET, .completion = completion });
}

struct writer_thread_status writer_thread_status(struct writer_thread *w)
{
	pthread_mutex_lock(&w->lock);
	struct writer_thread_status status = w->status;

	pthread_mutex_unlock(&w->lock);
	return status;
}

void writer_thread_take_notes(struct writer_thread *w, struct texts *notes)
{
	pthread_mutex_lock(&w->lock);
	texts_move(notes, &w->notes);
	pthread_mutex_unlock(&w->lock);
}

struct error *writer_thread_finish(struct writer_thread *w, struct writer_thread_status *last)
{
	w->closing = true;
	work_queue_drain(w->queue);
	w->status.left_thread = !maintenance_release(&w->maintenance);
	if (!w->status.left_thread) {
		work_queue_drain(w->queue); /* the background thread's last wake-up */
		work_queue_close(w->queue);
	}
	struct error *err = maintenance_seal(&w->maintenance, false);

	if (err) {
		/* Reports read the log as well, and the next start seals it. */
		error_free(db_sync(w->writer));
		err = error_wrap(err, "cannot seal the log");
	} else if (*w->status.trouble) {
		err = error_failed("the last samples were dropped: %s", w->status.trouble);
	}
	*last = w->status;
	texts_release(&w->notes);
	if (!last->left_thread)
		free(w);
	return err ? error_remedy(err,
				  "make room on the database's file system, or make it writable")
		   : NULL;
}
