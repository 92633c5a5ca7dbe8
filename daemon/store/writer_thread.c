#include "daemon/store/writer_thread.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/statvfs.h>

#include "daemon/config/options.h"
#include "daemon/images/translate.h"
#include "daemon/store/forecast.h"
#include "daemon/store/maintenance.h"
#include "daemon/threads/budget.h"
#include "daemon/usage/usage.h"
#include "libbase/clock.h"
#include "libbase/text/text.h"

/* A power cut loses what was not synced: up to this much time, and the open slice. */
#define SYNC_INTERVAL (30 * SECOND)

struct job {
	enum {
		JOB_STORE,
		JOB_RESET,
		JOB_LIMITS,
		JOB_SYNC,
		JOB_TEND
	} kind;
	struct raw_slice *slice; /* to store; NULL if it had to be dropped */
	size_t memory;		 /* what the slice counts for */
	struct db_limits limits; /* to apply */
	struct completion completion;
};

struct losses {
	uint64_t of[MAX_EVENTS][DB_LOSS_COUNT];
};

struct writer_thread {
	struct db_writer *writer;
	const struct images *images;
	struct namer *namer;
	struct usage *usage; /* NULL for a recording */
	struct maintenance maintenance;
	/* A job passes through the first of these, which may wait for images, workers and JIT
	 * files. The second waits only for the database's disk. */
	struct work_queue *naming, *queue;
	bool is_unsynced;
	int64_t synced_at; /* in the slices' monotonic time */
	bool timeline_fails;
	atomic_bool closing;

	pthread_mutex_t lock;
	size_t memory;		   /* of the slices that are not stored yet */
	size_t unnamed;		   /* how many of them have not been through `naming` */
	struct losses unreported;  /* not yet in a stored slice */
	unsigned resets;	   /* that are queued */
	struct losses after_reset; /* of slices that came after those, and must outlive them */
	struct writer_thread_status status;
	struct texts notes;
};

/* Call with the lock held. */
static void count_dropped(struct writer_thread *w, struct losses *losses,
			  const struct db_tables *tables)
{
	for (size_t event = 0; event < tables->event_stats.len; event++) {
		const struct db_event_stats *stats = &tables->event_stats.at[event];

		if (db_is_usage(db_text(tables, stats->event)))
			break; /* these come last, and are no samples */
		for (size_t cause = 0; cause < DB_LOSS_COUNT; cause++)
			losses->of[event][cause] += stats->lost[cause];
		losses->of[event][DB_LOST_STORE] += stats->samples;
		w->status.dropped += db_counted_samples(tables, stats);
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
			w->status.stored += db_counted_samples(tables, stats);
	pthread_mutex_unlock(&w->lock);
	return err;
}

static struct error *sync_log(struct writer_thread *w)
{
	if (w->is_unsynced)
		TRY(db_sync(w->writer));
	w->is_unsynced = false;
	return NULL;
}

static struct error *store(struct writer_thread *w, const struct job *job)
{
	if (!job->slice)
		return error_failed("the disk cannot keep up");
	const struct db_slice *times = job->slice->batch.tables.slices.at;
	int64_t now = times->monotonic + times->covered;

	TRY(append(w, job->slice));
	w->is_unsynced = true;
	if (job->completion.done || now - w->synced_at >= SYNC_INTERVAL) {
		TRY(sync_log(w));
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
	struct error *err = job->kind == JOB_RESET ? reset(w) : store(w, job);

	raw_slice_free(job->slice);
	pthread_mutex_lock(&w->lock);
	note_outcome(w, err);
	if (job->completion.done)
		job->completion.done(job->completion.context, err);
	else
		error_free(err);
	budget_set(BUDGET_BACKLOG, w->memory -= job->memory);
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
	} else if (job->kind == JOB_SYNC) {
		error_free(sync_log(w)); /* the next slice meets the error too, and reports it */
	} else if (job->kind != JOB_TEND) {
		write_and_complete(w, job);
	}
	if (!w->closing)
		tend(w);
}

static void push(struct work_queue *queue, struct job job)
{
	work_queue_push(queue, memcpy(ecalloc(1, sizeof(job)), &job, sizeof(job)));
	work_queue_kick(queue);
}

static void name(void *context, void *own, void *argument)
{
	struct writer_thread *w = context;
	scoped(free_pointer) struct job *job = argument;

	(void)own;
	if (job->slice) {
		namer_apply(w->namer, &job->slice->batch.tables);
		translate_slice(w->images, job->slice);
		if (w->usage)
			usage_add(w->usage, &job->slice->batch);
		pthread_mutex_lock(&w->lock);
		w->unnamed--;
		pthread_mutex_unlock(&w->lock);
	}
	push(w->queue, *job);
	if (job->kind == JOB_RESET) /* it would delete the names of the next slice */
		work_queue_drain(w->queue);
}

static void wake(void *w)
{
	push(((struct writer_thread *)w)->queue, (struct job){ .kind = JOB_TEND });
}

struct error *writer_thread_start(struct db_writer *writer, const struct images *images,
				  struct namer *namer, struct db_limits limits,
				  struct writer_thread **out)
{
	struct writer_thread *w = ecalloc(1, sizeof(*w));

	w->writer = writer;
	w->images = images;
	w->namer = namer;
	w->maintenance = (struct maintenance){
		.writer = writer, .images = images, .limits = limits, .wake = wake, .context = w
	};
	w->status.limits = limits;
	w->synced_at = clock_monotonic();
	pthread_mutex_init(&w->lock, NULL);
	struct error *err =
		work_queue_new_serial(run, w, &w->queue) ?: work_queue_new_serial(name, w, &w->naming) ?: maintenance_start(&w->maintenance);

	if (err && w->naming)
		work_queue_close(w->naming);
	if (err && w->queue)
		work_queue_close(w->queue);
	if (err) {
		free(w);
		return err;
	}
	w->usage = writer->run == DB_DAEMON_RUN ? usage_new() : NULL;
	*out = w;
	return NULL;
}

void writer_thread_submit(struct writer_thread *w, struct raw_slice *slice,
			  struct completion completion)
{
	size_t memory = raw_slice_memory(slice);

	pthread_mutex_lock(&w->lock);
	bool is_held_up = w->unnamed;

	if (w->memory && w->memory + memory > budget_limit(BUDGET_BACKLOG)) {
		count_dropped(w, w->resets ? &w->after_reset : &w->unreported,
			      &slice->batch.tables);
		raw_slice_free(TAKE(slice));
	} else {
		budget_set(BUDGET_BACKLOG, w->memory += memory);
		w->unnamed++;
	}
	pthread_mutex_unlock(&w->lock);
	/* The slice that would have had the log synced is not coming soon. */
	if (is_held_up)
		push(w->queue, (struct job){ .kind = JOB_SYNC });
	if (slice || completion.done)
		push(w->naming,
		     (struct job){ JOB_STORE, .slice = slice, .memory = slice ? memory : 0,
				   .completion = completion });
}

void writer_thread_limit(struct writer_thread *w, struct db_limits asked)
{
	push(w->naming, (struct job){ JOB_LIMITS, .limits = asked });
}

void writer_thread_reset(struct writer_thread *w, struct completion completion)
{
	pthread_mutex_lock(&w->lock);
	w->resets++;
	pthread_mutex_unlock(&w->lock);
	image_cache_hold(w->images->cache);
	push(w->naming, (struct job){ JOB_RESET, .completion = completion });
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
	work_queue_drain(w->naming);
	work_queue_close(w->naming);
	usage_free(w->usage);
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
