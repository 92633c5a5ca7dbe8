#include "daemon/collector.h"

#include "daemon/accounting.h"
#include "daemon/pace.h"
#include "daemon/track/tracker.h"
#include "events/doorbell.h"
#include "libbase/clock.h"
#include "libbase/file.h"

/* A change of the wall clock against the monotonic one, by a step or a suspend. */
#define CLOCK_JUMP (50 * MILLISECOND)
#define DEFAULT_LIMITS       \
	((struct db_limits){ \
		.keep = 90 * DAY, .keep_detail = 7 * DAY, .max_size = UINT64_C(2) << 30 })
#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU

struct collector {
	struct scope *scope;
	struct sampler *sampler;
	struct doorbell *doorbell;
	struct pace pace;
	bool needs_review;
	struct db_writer writer;
	struct catalog *catalog;
	struct keeper *keeper;
	struct aggregator aggregator;
	struct tracker *tracker;
	struct accounting accounting;
	struct collector_status status;

	/* Monotonic times. */
	int64_t slice_start, slice_end;
	int64_t wall_offset;
};

static void on_first_sample(void *context, struct mapped_file *file)
{
	catalog_request(((struct collector *)context)->catalog, file);
}

static const char *cgroup_path(void *context, uint64_t id, uint32_t pid)
{
	return cgroups_path(&((struct collector *)context)->scope->cgroups, id, pid);
}

static void on_record(void *context, const struct record *record)
{
	struct collector *c = context;

	if (record->kind == RECORD_CGROUP) {
		cgroups_learn(&c->scope->cgroups, record->cgroup, record->text);
		c->needs_review = true;
		return;
	}
	if (record->kind == RECORD_MAP)
		c->pace.mapped_at = record->time;
	c->status.processes += record->kind == RECORD_FORK && record->pid == record->tid;
	tracker_feed(c->tracker, record);
}

static bool read_process(struct collector *c, uint32_t pid)
{
	scoped(snapshot_release) struct process_snapshot snapshot = { 0 };
	bool exists = snapshot_take(pid, &snapshot);

	if (exists)
		tracker_adopt(c->tracker, &snapshot);
	return exists;
}

/* Reads every process that matters from /proc. Gives the time from which records apply on top. */
static int64_t read_processes(void *context)
{
	struct collector *c = context;
	scoped(pids_release) struct pids pids = { 0 };
	int64_t now = clock_monotonic();

	tracker_list_pids(c->tracker, &pids);
	if (c->scope->kind == SCOPE_MACHINE)
		pids_of_all(&pids);
	else
		pids_add_descendants(&pids);
	pids_sort_unique(&pids);
	vec_each(pid, &pids) {
		if (!read_process(c, *pid))
			tracker_forget(c->tracker, *pid);
	}
	return now;
}

static void drain(struct collector *c, int64_t horizon)
{
	const struct record_sink sink = { c, on_record, read_processes };

	sampler_drain(c->sampler, horizon, &sink);
	catalog_submit(c->catalog);
	c->pace.drained_at = horizon;
}

/* Slices end at round wall times. */
static void begin_slice(struct collector *c, int64_t now)
{
	int64_t length = c->scope->settings.slice;

	c->slice_start = now;
	c->slice_end = now + length - (now + c->wall_offset) % length;
}

static struct raw_slice *end_slice(struct collector *c, int64_t end)
{
	drain(c, end);
	tracker_settle(c->tracker);
	catalog_submit(c->catalog);
	struct raw_slice *raw = aggregator_take(&c->aggregator);
	struct db_tables *tables = &raw->batch.tables;
	struct db_slice *slice = tables->slices.at;
	struct sampler_losses losses = sampler_take_losses(c->sampler);

	slice->monotonic = c->slice_start;
	slice->covered = end - c->slice_start;
	slice->start = c->slice_start + c->wall_offset;
	slice->end = end + c->wall_offset;
	accounting_read(&c->accounting, slice);
	slice->counters[DB_LOST_MAPPING_RECORDS] = losses.mapping_records;
	c->status.lost_mapping_records += losses.mapping_records;
	for (size_t i = 0; i < tables->tallies.len; i++) {
		c->status.lost += tables->tallies.at[i].lost[DB_LOST_RING] = losses.samples[i];
		c->status.throttled += tables->tallies.at[i].throttled = losses.throttled[i];
		c->status.skipped += tables->tallies.at[i].skipped = losses.skipped[i];
	}
	scope_describe(c->scope, c->status.cpus, tables);
	begin_slice(c, end);
	c->needs_review = true;
	return raw;
}

static void submit_slice(struct collector *c, int64_t end)
{
	keeper_submit(c->keeper, end_slice(c, end), (struct completion){ 0 });
}

static int64_t wall_offset(void)
{
	for (;;) {
		int64_t before = clock_monotonic();
		int64_t wall = clock_wall();

		if (clock_monotonic() - before <
		    MILLISECOND) /* else we were preempted between them */
			return wall - before;
	}
}

/* Closes the slices that are over, and gives the time. */
static int64_t catch_up(struct collector *c)
{
	int64_t offset = wall_offset();

	if (llabs(offset - c->wall_offset) > CLOCK_JUMP) {
		submit_slice(c, c->pace.drained_at);
		c->wall_offset = offset;
		begin_slice(c, c->slice_start);
	}
	int64_t now = clock_monotonic();

	while (c->slice_end <= now)
		submit_slice(c, c->slice_end);
	return now;
}

static void work(struct collector *c)
{
	scoped(pids_release) struct pids puzzling = { 0 };
	int64_t now = catch_up(c);

	drain(c, now);
	if (aggregator_is_full(&c->aggregator))
		submit_slice(c, now);
	tracker_take_puzzling(c->tracker, &puzzling);
	vec_each(pid, &puzzling)
		read_process(c, *pid);
}

/* A service's cgroup is made anew at each restart, and the events die with the old one. */
static struct error *follow_cgroup(struct collector *c, struct texts *notes)
{
	struct sampler *fresh;

	if (!scope_reopen_cgroup(c->scope))
		return NULL;
	TRY(sampler_open(&c->scope->sampler, notes, &fresh));
	submit_slice(c, catch_up(c));
	sampler_close(c->sampler);
	c->sampler =
		fresh; /* it repeats the last few mapping records, over a fresh reading of /proc */
	read_processes(c);
	catalog_submit(c->catalog);
	sampler_start(fresh);
	c->accounting.knows_watched = false;
	accounting_read(&c->accounting, &(struct db_slice){ 0 });
	return NULL;
}

static void review(struct collector *c, struct texts *notes)
{
	struct stat st;

	error_to_note(
		error_wrap(follow_cgroup(c, notes), "the cgroup was made anew, and is not sampled"),
		notes);
	if (!c->status.orphaned && fstat(c->writer.store.lock, &st) == 0 && !st.st_nlink) {
		c->status.orphaned = true;
		texts_add(notes, "the database was deleted");
	}
	c->needs_review = false;
}

static void take_notes(struct collector *c, struct texts *notes)
{
	catalog_take_notes(c->catalog, notes);
	if (c->keeper)
		keeper_take_notes(c->keeper, notes);
}

/* Gives the number of the caller's descriptors that are ready. */
static int wait_for_work(struct collector *c, struct pollfd *fds, size_t count)
{
	struct pace *pace = &c->pace;
	bool listened = fds[1].fd >= 0 && fds[1].events;

	/* A recording is short, and its programs are often new. */
	pace->surprised_at = c->scope->kind == SCOPE_MACHINE ? catalog_surprised_at(c->catalog)
							     : pace->drained_at;
	fds[0] = (struct pollfd){ .fd = sampler_fd(c->sampler), .events = POLLIN };
	fds[1] = (struct pollfd){ .fd = pace_hears_doorbell(pace) ? doorbell_fd(c->doorbell) : -1,
				  .events = POLLIN };
	if (fds[1].fd >= 0 && !listened)
		doorbell_clear(c->doorbell);
	struct timespec wait =
		ns_timespec(MAX(MIN(pace_next(pace), c->slice_end) - clock_monotonic(), 0));
	int ready = ppoll(fds, count, &wait, NULL);

	if (fds[1].revents)
		pace_ring(pace, clock_monotonic());
	return ready - (fds[0].revents != 0) - (fds[1].revents != 0);
}

void collector_run(struct collector *c, struct pollfd *fds, size_t count, struct texts *notes)
{
	for (int others = 0; others <= 0 && !notes->len;) {
		others = wait_for_work(c, fds, count);
		if (others || !fds[1].revents)
			work(c);
		if (c->needs_review)
			review(c, notes);
		take_notes(c, notes);
	}
}

static bool in_pid_namespace(void)
{
	struct stat st;

	return stat("/proc/self/ns/pid", &st) == 0 && st.st_ino != INITIAL_PID_NAMESPACE;
}

static void start_tracking(struct collector *c)
{
	struct scope *scope = c->scope;
	const struct tracker_config config = {
		.separate_threads = scope->settings.separate_threads,
		.separate_cpus = scope->settings.separate_cpus,
		.family_only = scope->kind != SCOPE_MACHINE && !scope->sampler.thread_count,
		.pid_0_is_foreign = in_pid_namespace(),
		.context = c,
		.identify = on_first_sample,
		.cgroup_path = cgroup_path,
	};

	aggregator_init(&c->aggregator, scope->event_names, scope->sampler.event_count);
	c->tracker = tracker_new(&config, &c->aggregator);
	cgroups_walk(&scope->cgroups);
	if (scope->kind != SCOPE_MACHINE)
		tracker_expect(c->tracker, scope->pid);
	if (scope->kind != SCOPE_COMMAND)
		read_processes(c);
}

static void restart_clock(struct collector *c)
{
	c->wall_offset = wall_offset();
	c->pace.drained_at = c->pace.mapped_at = clock_monotonic();
	accounting_read(&c->accounting, &(struct db_slice){ 0 });
	begin_slice(c, c->pace.drained_at);
}

static struct error *start(struct collector *c, const char *database, struct texts *notes)
{
	struct scope *scope = c->scope;
	bool is_daemon = scope->kind == SCOPE_MACHINE;

	TRY(scope_resolve(scope));
	TRY(sampler_open(&scope->sampler, notes, &c->sampler));
	TRY(worker_check());
	TRY(db_writer_open(database, !is_daemon, &c->writer));
	/* A recording is cut down only on request. */
	c->status.limits = db_writer_limit(&c->writer, scope->settings.limits,
					   is_daemon ? DEFAULT_LIMITS : (struct db_limits){ 0 });
	struct error *err = error_wrap(db_seal(&c->writer, true), "cannot write to %s", database);

	/* A daemon outlasts a full disk. */
	if (err && !is_daemon)
		return error_remedy(err, "make room there, or give --db another directory");
	error_to_note(err, notes);
	c->catalog = catalog_new(&c->writer.store.space);
	TRY(keeper_start(&c->writer, c->catalog, c->status.limits, &c->keeper));
	c->status.cpus = sampler_cpu_count(c->sampler);
	c->status.run = c->writer.run;
	c->accounting.cgroup = is_daemon ? scope->sampler.cgroup : -1;
	c->accounting.watches_machine = is_daemon && scope->sampler.cgroup < 0;
	c->doorbell = is_daemon ? doorbell_open() : NULL;
	start_tracking(c);
	restart_clock(c);
	sampler_start(c->sampler);
	return NULL;
}

struct error *collector_open(const char *database, struct scope *scope, struct texts *notes,
			     struct collector **out)
{
	struct collector *c = ecalloc(1, sizeof(*c));

	c->status.scope = c->scope = scope;
	c->writer = DB_WRITER_NONE;
	struct error *err = start(c, database, notes);

	if (err)
		collector_free(c);
	else
		*out = c;
	return err;
}

void collector_flush(struct collector *c, const char *mark, struct completion completion)
{
	struct raw_slice *raw = end_slice(c, catch_up(c));

	raw->batch.tables.slices.at->mark = strpool_add(&raw->batch.tables.strings, mark);
	keeper_submit(c->keeper, raw, completion);
}

struct error *collector_reset(struct collector *c)
{
	TRY(keeper_reset(c->keeper));
	raw_slice_free(end_slice(c, clock_monotonic()));
	catalog_clear(c->catalog);
	tracker_renew_files(c->tracker);
	c->status.lost = c->status.lost_mapping_records = c->status.throttled = c->status.skipped =
		0;
	return NULL;
}

struct collector_status collector_status(struct collector *c)
{
	c->status.keeper = keeper_status(c->keeper);
	return c->status;
}

int collector_directory(const struct collector *c)
{
	return c->writer.store.dir;
}

struct error *collector_finish(struct collector *c, struct collector_status *last,
			       struct texts *notes)
{
	sampler_stop(c->sampler);
	submit_slice(c, catch_up(c));
	struct error *err = keeper_finish(TAKE(c->keeper), &c->status.keeper);

	take_notes(c, notes);
	*last = c->status;
	return err;
}

void collector_free(struct collector *c)
{
	if (!c)
		return;
	if (c->keeper)
		error_free(keeper_finish(c->keeper, &c->status.keeper));
	doorbell_close(c->doorbell);
	sampler_close(c->sampler);
	tracker_free(c->tracker);
	aggregator_release(&c->aggregator);
	catalog_free(c->catalog);
	db_writer_close(&c->writer);
	free(c);
}
