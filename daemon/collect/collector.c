#include "daemon/collect/collector.h"

#include "daemon/collect/cpu_stat.h"
#include "daemon/collect/feed.h"
#include "daemon/collect/pace.h"
#include "daemon/collect/pending_slices.h"
#include "daemon/collect/throttle.h"
#include "daemon/config/db_group.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"

/* A change of the wall clock against the monotonic one, by a step or a suspend. */
#define CLOCK_JUMP (50 * MILLISECOND)
#define LONGEST_UNGOVERNED (15 * SECOND)
#define BRIEFLY (50 * MILLISECOND)

struct collector {
	struct scope *scope;
	struct sampler *sampler;
	struct wakeup wakeup;
	struct pace pace;
	struct db_writer writer;
	struct catalog *catalog;
	struct keeper *keeper;
	struct intake intake;
	struct outbox outbox;
	struct governor governor;
	struct accounting accounting;
	struct collector_status status;

	bool needs_review;
	bool doubts_cpus;
	bool lost_cgroup, lost_cpus; /* the sampler is to be replaced for that reason */
	bool replacement_failed;
	uint64_t cpu_changes_stored;

	/* Monotonic times. */
	int64_t slice_start, slice_end;
	int64_t wall_offset;
};

/* Unwinds the samples that waited, and sends off the slices that waited for them. */
static void unwind_waiting(struct collector *c)
{
	double fullness = tracker_retry(c->intake.tracker, clock_monotonic());

	outbox_send(&c->outbox, c->keeper);
	c->pace.is_awaited = fullness > 0.25 || c->outbox.parcels.len;
}

static void retry(struct collector *c)
{
	unwind_waiting(c);
	catalog_submit(c->catalog);
}

/* The rings are not read meanwhile. Stacks that take longer are cut short. */
static void await_stacks(struct collector *c, int64_t patience)
{
	int64_t deadline = clock_monotonic() + patience;

	for (int64_t now = 0;
	     tracker_retry(c->intake.tracker, now < deadline ? now : INT64_MAX) > 0;
	     now = clock_monotonic()) {
		catalog_submit(c->catalog);
		poll(NULL, 0, 2);
	}
	retry(c);
}

static void drain(struct collector *c, int64_t horizon)
{
	const struct record_sink sink = intake_sink(&c->intake);

	unwind_waiting(c);
	sampler_drain(c->sampler, horizon, &sink);
	catalog_submit(c->catalog);
	c->pace.drained_at = horizon;
	c->pace.took = clock_monotonic() - horizon;
	c->pace.steady = sampler_steady_pause(c->sampler);
	c->pace.mapped_at = c->intake.mapped_at;
}

/* Slices end at round wall times. */
static void begin_slice(struct collector *c, int64_t now)
{
	int64_t length = c->scope->settings.slice;

	c->slice_start = now;
	c->slice_end = now + length - (now + c->wall_offset) % length;
}

static void restrain(struct collector *c)
{
	unsigned level = c->governor.level;

	c->status.divisor = level ? 1U << (level - 1) : 1;
	sampler_restrain(c->sampler, level > 0, c->status.divisor);
	if (level)
		catalog_trim(c->catalog);
}

static double allowed_cores(const struct collector *c)
{
	return c->scope->settings.max_cpu / 100 * (double)c->status.cpus;
}

static void start_governing(struct collector *c)
{
	const struct settings *settings = &c->scope->settings;

	c->governor = (struct governor){ .cores = allowed_cores(c),
					 .memory = settings->max_memory,
					 .last = usage_now() };
	restrain(c);
}

static struct raw_slice *end_slice(struct collector *c, int64_t end)
{
	drain(c, end);
	tracker_settle(c->intake.tracker, end);
	catalog_submit(c->catalog);
	struct raw_slice *raw = aggregator_take(&c->intake.aggregator);
	struct db_tables *tables = &raw->batch.tables;
	struct db_slice *slice = tables->slices.at;
	struct sampler_losses losses = sampler_take_losses(c->sampler);

	raw->timeline_size = c->scope->settings.timeline_size;
	slice->monotonic = c->slice_start;
	slice->covered = end - c->slice_start;
	slice->start = c->slice_start + c->wall_offset;
	slice->end = end + c->wall_offset;
	accounting_read(&c->accounting, c->status.cpus, slice);
	slice->counters[DB_LOST_MAPPING_RECORDS] = losses.mapping_records;
	c->status.lost_mapping_records += losses.mapping_records;
	slice->counters[DB_CPU_CHANGES] = c->status.cpu_changes - c->cpu_changes_stored;
	c->cpu_changes_stored = c->status.cpu_changes;
	for (size_t i = 0; i < tables->tallies.len; i++) {
		c->status.lost += tables->tallies.at[i].lost[DB_LOST_RING] = losses.samples[i];
		c->status.throttled += tables->tallies.at[i].throttled = losses.throttled[i];
		c->status.skipped += tables->tallies.at[i].skipped = losses.skipped[i];
		if (c->scope->sampler.events[i].kind <= EVENT_DEVICE) {
			tables->tallies.at[i].enabled_ns = losses.enabled[i];
			tables->tallies.at[i].running_ns = losses.running[i];
		}
	}
	scope_describe(c->scope, c->sampler, c->status.divisor, tables);
	if (governor_step(&c->governor, usage_now()))
		restrain(c);
	begin_slice(c, end);
	c->needs_review = true;
	return raw;
}

static void send_off(struct collector *c, struct raw_slice *raw, struct completion completion)
{
	outbox_add(&c->outbox, raw, completion);
	retry(c);
}

static void submit_slice(struct collector *c, int64_t end)
{
	send_off(c, end_slice(c, end), (struct completion){ 0 });
}

static void start_accounting(struct collector *c)
{
	const struct scope *scope = c->scope;
	bool is_daemon = scope->kind == SCOPE_MACHINE;

	c->accounting = (struct accounting){
		.cgroup = is_daemon ? scope->sampler.cgroup : -1,
		.family = is_daemon ? 0 : scope->pid,
		.watches_machine = is_daemon && scope->sampler.cgroup < 0,
	};
	accounting_read(&c->accounting, c->status.cpus, &(struct db_slice){ 0 });
}

/* Closes the slices that are over, and gives the time. */
static int64_t catch_up(struct collector *c)
{
	int64_t offset = clock_wall_offset();

	if (c->status.is_paused) { /* the time is a gap */
		c->wall_offset = offset;
		start_accounting(c);
		begin_slice(c, clock_monotonic());
		return c->slice_start;
	}
	if (llabs(offset - c->wall_offset) > CLOCK_JUMP) {
		submit_slice(c, MAX(c->pace.drained_at, c->slice_start));
		c->doubts_cpus = true; /* a suspend takes them offline, and tells nobody */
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
	int64_t now = catch_up(c);

	drain(c, now);
	/* A slice has one rate, so a long one ends early for a change of it. */
	bool changes_level = !c->status.is_paused &&
			     now - c->governor.last.time > LONGEST_UNGOVERNED &&
			     governor_step(&c->governor, usage_now());

	if (changes_level || aggregator_is_full(&c->intake.aggregator))
		submit_slice(c, now);
	if (changes_level)
		restrain(c);
	intake_read_puzzling(&c->intake);
}

/* `old` is the sampler before, or NULL. Closing it is slow, so that comes after reading /proc. */
static void adopt_sampler(struct collector *c, struct sampler *old)
{
	sampler_close(old);
	wakeup_renew(&c->wakeup, c->scope->kind == SCOPE_MACHINE);
	c->status.cpus = sampler_cpu_count(c->sampler);
	c->governor.cores = allowed_cores(c);
	c->lost_cgroup = c->lost_cpus = c->replacement_failed = false;
}

/* Ends the slice with all that the old rings hold. The new ones fill from that moment. Gives
 * the old sampler. */
static struct sampler *hand_over(struct collector *c, struct sampler *fresh)
{
	struct sampler *old = c->sampler;

	drain(c, catch_up(c));
	sampler_stop(c->sampler);
	int64_t now = clock_monotonic();

	if (!c->status.is_paused)
		sampler_start(fresh);
	submit_slice(c, now);
	tracker_forget_absences(c->intake.tracker);
	c->sampler = fresh;
	restrain(c);
	return old;
}

static struct error *replace_sampler(struct collector *c, struct texts *notes)
{
	struct sampler *fresh;

	TRY(sampler_open(&c->scope->sampler, notes, &fresh));
	if (c->lost_cpus) {
		c->status.cpu_changes++;
		texts_add(notes, "CPUs went offline or came online; sampling goes on with %zu",
			  sampler_cpu_count(fresh));
	}
	struct sampler *old = hand_over(c, fresh);

	/* A CPU that had no events reported no mappings either. */
	sampler_skip_mappings(fresh, intake_read_processes(&c->intake));
	catalog_submit(c->catalog);
	if (c->lost_cgroup)
		start_accounting(c);
	adopt_sampler(c, old);
	return NULL;
}

/* Events die with their CPU, and with their cgroup, which a service makes anew at each restart. */
static void revive_events(struct collector *c, struct texts *notes)
{
	c->lost_cgroup |= scope_reopen_cgroup(c->scope);
	c->lost_cpus = c->lost_cpus || sampler_is_stale(c->sampler, c->doubts_cpus);
	c->doubts_cpus = false;
	if (!c->lost_cgroup && !c->lost_cpus)
		return;
	struct error *err =
		error_wrap(replace_sampler(c, notes), "%s",
			   c->lost_cgroup ? "the cgroup was made anew, and is not sampled yet"
					  : "the CPUs have changed, and some are not sampled yet");

	if (c->replacement_failed)
		error_free(err);
	else
		c->replacement_failed = error_to_note(err, notes);
}

static void review(struct collector *c, struct texts *notes)
{
	struct stat st;

	c->needs_review = c->intake.saw_cgroup = false;
	revive_events(c, notes);
	if (!c->status.orphaned && fstat(c->writer.store.lock, &st) == 0 && !st.st_nlink) {
		c->status.orphaned = true;
		texts_add(notes, "the database was deleted");
	}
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

	/* A recording is short, and its programs are often new. */
	int64_t surprised_at = c->scope->kind == SCOPE_MACHINE ? catalog_surprised_at(c->catalog)
							       : pace->drained_at;

	/* The next new file may get the inode of this one. */
	if (surprised_at != pace->surprised_at)
		sampler_forget_files(c->sampler);
	pace->surprised_at = surprised_at;
	int ready = wakeup_wait(&c->wakeup, pace, c->sampler, c->slice_end, fds, count);

	if (c->wakeup.cpus_changed)
		c->needs_review = c->doubts_cpus = true;
	return ready;
}

void collector_run(struct collector *c, struct pollfd *fds, size_t count, struct texts *notes)
{
	for (int others = 0; others <= 0 && !notes->len;) {
		others = wait_for_work(c, fds, count);
		work(c);
		if (c->needs_review || c->intake.saw_cgroup)
			review(c, notes);
		take_notes(c, notes);
	}
}

static struct error *start(struct collector *c, const char *database, struct texts *notes)
{
	struct scope *scope = c->scope;
	bool is_daemon = scope->kind == SCOPE_MACHINE;

	TRY(scope_resolve(scope, notes));
	TRY(sampler_open(&scope->sampler, notes, &c->sampler));
	adopt_sampler(c, NULL);
	TRY(worker_check());
	if (scope->settings.group.made)
		umask(022); /* for the directories above the database */
	TRY(db_writer_open(database, !is_daemon, &c->writer));
	TRY(sharing_apply(c->writer.store.dir, scope->settings.group, true));
	/* A recording is cut down only on request. */
	struct db_limits limits =
		db_writer_limit(&c->writer, scope->settings.limits,
				is_daemon ? DAEMON_LIMITS : (struct db_limits){ 0 });
	struct error *err = error_wrap(db_seal(&c->writer, true), "cannot write to %s", database);

	/* A daemon outlasts a full disk. */
	if (err && !is_daemon)
		return error_remedy(err, "make room there, or give --db another directory");
	error_to_note(err, notes);
	c->catalog = catalog_new(&c->writer.store.space);
	TRY(keeper_start(&c->writer, c->catalog, limits, &c->keeper));
	c->status.run = c->writer.run;
	c->intake = (struct intake){ .scope = scope, .catalog = c->catalog };
	intake_start(&c->intake);
	c->wall_offset = clock_wall_offset();
	c->pace.drained_at = c->pace.mapped_at = c->intake.mapped_at = clock_monotonic();
	start_accounting(c);
	begin_slice(c, c->pace.drained_at);
	start_governing(c);
	c->status.is_paused = scope->starts_paused;
	if (!scope->starts_paused)
		sampler_start(c->sampler);
	return NULL;
}

struct error *collector_open(const char *database, struct scope *scope, struct texts *notes,
			     struct collector **out)
{
	struct collector *c = ecalloc(1, sizeof(*c));

	c->status.scope = c->scope = scope;
	c->writer = DB_WRITER_NONE;
	c->wakeup = wakeup_open();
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
	send_off(c, raw, completion);
}

void collector_pause(struct collector *c, bool pauses)
{
	if (pauses == c->status.is_paused)
		return;
	if (pauses)
		sampler_stop(c->sampler);
	int64_t now = catch_up(c);

	if (pauses) {
		submit_slice(c, now);
		tracker_forget_absences(c->intake.tracker);
	} else {
		sampler_start(c->sampler);
	}
	c->status.is_paused = pauses;
}

struct error *collector_change(struct collector *c, const struct settings *settings,
			       struct texts *notes)
{
	scoped(scope_release) struct scope other = { .kind = c->scope->kind,
						     .command = c->scope->command,
						     .settings = *settings };
	struct sampler *fresh;

	TRY(scope_resolve(&other, notes));
	TRY(sampler_open(&other.sampler, notes, &fresh));
	struct error *err = sharing_apply(c->writer.store.dir, settings->group, false);

	if (err) {
		sampler_close(fresh);
		return err;
	}
	struct sampler *retired = hand_over(c, fresh);

	await_stacks(c, BRIEFLY);
	struct scope old = *c->scope;

	*c->scope = other;
	other = old;
	sampler_skip_mappings(fresh, intake_change(&c->intake, &old.settings, c->slice_start));
	start_accounting(c);
	begin_slice(c, c->slice_start);
	start_governing(c);
	keeper_limit(c->keeper, settings->limits);
	adopt_sampler(c, retired);
	return NULL;
}

struct error *collector_reset(struct collector *c)
{
	submit_slice(c, catch_up(c));
	await_stacks(c, BRIEFLY);
	struct error *err = keeper_reset(c->keeper);

	catalog_clear(c->catalog); /* even a failure may have deleted names */
	tracker_renew_files(c->intake.tracker);
	TRY(err);
	memset(c->outbox.counters, 0, sizeof(c->outbox.counters));
	c->status.lost = c->status.lost_mapping_records = c->status.throttled = c->status.skipped =
		0;
	return NULL;
}

struct collector_status collector_status(struct collector *c)
{
	c->status.keeper = keeper_status(c->keeper);
	c->status.processes = c->intake.processes;
	c->status.counters = c->outbox.counters;
	c->status.is_shedding = sampler_is_shedding(c->sampler);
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
	await_stacks(c, MINUTE);
	struct error *err = keeper_finish(TAKE(c->keeper), &c->status.keeper);

	take_notes(c, notes);
	c->status.processes = c->intake.processes;
	*last = c->status;
	return err;
}

void collector_free(struct collector *c)
{
	if (!c)
		return;
	if (c->keeper)
		error_free(keeper_finish(c->keeper, &c->status.keeper));
	wakeup_close(&c->wakeup);
	sampler_close(c->sampler);
	intake_release(&c->intake);
	bool is_unused = catalog_free(c->catalog);

	db_writer_close(&c->writer);
	if (is_unused)
		free(c);
}
