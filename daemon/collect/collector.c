#include "daemon/collect/collector.h"

#include <sched.h>

#include "daemon/collect/cpu_stat.h"
#include "daemon/collect/feed.h"
#include "daemon/collect/pace.h"
#include "daemon/collect/pending_slices.h"
#include "daemon/collect/throttle.h"
#include "daemon/config/db_group.h"
#include "daemon/threads/budget.h"
#include "daemon/threads/housekeeping.h"
#include "daemon/threads/spawner.h"
#include "daemon/threads/team.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"

/* A change of the wall clock against the monotonic one, by a step or a suspend. */
#define CLOCK_JUMP (50 * MILLISECOND)
#define MAX_THROTTLE_INTERVAL (15 * SECOND)
#define BRIEFLY (50 * MILLISECOND)
#define MAX_STALLS 20 /* of that length */

struct collector {
	struct target *target;
	struct sampler *sampler;
	struct walker *walker;
	struct languages languages;
	struct wakeup wakeup;
	struct pace pace;
	struct db_writer writer;
	struct images images;
	struct writer_thread *writer_thread;
	struct feed feed;
	struct pending_slices pending_slices;
	struct throttle throttle;
	struct cpu_stat cpu_stat;
	struct collector_status status;

	unsigned spare_cpus; /* beside the one that reads the rings */
	unsigned unknown_files;
	bool needs_review;
	bool told_of_mappings;
	int64_t told_of_shedding; /* the time of the last limit that got a note */
	bool must_check_cpus;
	bool lost_cgroup, lost_cpus; /* why the sampler must be replaced */
	bool replacement_failed;
	uint64_t cpu_changes_stored;

	/* Monotonic times. */
	int64_t slice_start, slice_end;
	int64_t wall_offset;
};

/* Counts the samples that need wait no longer, and sends the slices that waited for them to the
 * writer thread. */
static void unwind_deferred(struct collector *c)
{
	bool may_wait = budget_used(BUDGET_PENDING) <= budget_limit(BUDGET_PENDING);

	feed_exchange_readings(&c->feed);
	enum tracker_backlog backlog =
		tracker_retry(c->feed.tracker, may_wait ? clock_monotonic() : INT64_MAX);

	pending_slices_send(&c->pending_slices, c->writer_thread);
	c->pace.is_awaited = backlog == BACKLOG_URGENT || c->pending_slices.slices.len;
}

static void retry(struct collector *c)
{
	unwind_deferred(c);
	image_cache_submit(c->images.cache);
}

/* Waits for the deferred stacks to be unwound, without reading the rings. Stacks that take longer
 * than `timeout` are cut short. */
static void await_stacks(struct collector *c, int64_t timeout)
{
	int64_t deadline = clock_monotonic() + timeout;

	for (int64_t now = 0; tracker_retry(c->feed.tracker, now < deadline ? now : INT64_MAX);
	     now = clock_monotonic()) {
		wakeup_await_readings(&c->wakeup, 2);
		feed_exchange_readings(&c->feed);
		image_cache_submit(c->images.cache);
	}
	retry(c);
}

/* Waits for the first reading of all processes, unless it stops making progress. */
static void await_processes(struct collector *c)
{
	feed_exchange_readings(&c->feed);
	for (int stalls = 0; proc_reader_outstanding(c->feed.reader) && stalls < MAX_STALLS;) {
		wakeup_await_readings(&c->wakeup, BRIEFLY / MILLISECOND);
		stalls = feed_exchange_readings(&c->feed) ? 0 : stalls + 1;
	}
}

static void drain(struct collector *c, int64_t horizon)
{
	unwind_deferred(c);
	registry_publish(c->languages.registry, tracker_processes(c->feed.tracker));
	functions_tidy(&c->languages.functions, tracker_processes(c->feed.tracker), horizon);
	feed_drain(&c->feed, c->sampler, horizon);
	if (feed_exchange_readings(&c->feed) || budget_used(BUDGET_HELD) ||
	    budget_used(BUDGET_STACKS) > budget_limit(BUDGET_STACKS) / 8)
		c->pace.is_awaited = true;
	/* A file that is new only to the sampler needs no second look. */
	if (image_cache_submit(c->images.cache)) {
		int64_t sampled_at = sampler_new_file_at(c->sampler);

		c->pace.new_file_at = MAX(c->pace.new_file_at, sampled_at);
	}
	pace_note_drain(&c->pace, horizon, clock_monotonic(), c->spare_cpus);
	tracker_share_unwinding(c->feed.tracker, c->pace.helpers);
	c->pace.steady = sampler_steady_pause(c->sampler);
	c->pace.shedding_ends = sampler_shedding_ends(c->sampler);
	c->pace.mapped_at = c->feed.mapped_at;
}

/* Slices end at round wall times. */
static void begin_slice(struct collector *c, int64_t now)
{
	int64_t length = c->target->settings.slice;

	c->slice_start = now;
	c->slice_end = now + length - (now + c->wall_offset) % length;
}

/* Returns whether the throttle's level has changed. */
static bool step_throttle(struct collector *c)
{
	bool was_off = !c->throttle.level;
	bool was_for_memory = c->throttle.is_for_memory;
	bool has_changed = throttle_step(&c->throttle, usage_now());

	housekeeping_allow(throttle_spare_cores(&c->throttle));
	if (has_changed && (was_off || was_for_memory != c->throttle.is_for_memory))
		c->status.last_limit =
			limit_explain(&c->throttle, &c->target->settings, c->status.cpus);
	return has_changed;
}

static void apply_throttle(struct collector *c)
{
	unsigned level = c->throttle.level;

	c->status.is_throttled = level > 0;
	c->status.divisor = level ? 1U << (level - 1) : 1;
	sampler_throttle(c->sampler, level > 0, c->status.divisor);
	if (level)
		image_cache_trim(c->images.cache);
}

static double allowed_cores(const struct collector *c)
{
	return c->target->settings.max_cpu / 100 * (double)c->status.cpus;
}

static void start_throttle(struct collector *c)
{
	const struct settings *settings = &c->target->settings;

	c->throttle = (struct throttle){ .cores = allowed_cores(c),
					 .memory = settings->max_memory,
					 .last = usage_now() };
	housekeeping_allow(throttle_spare_cores(&c->throttle));
	apply_throttle(c);
}

/* Takes what the sampler lost in the slice, for the slice and for the status. */
static void take_losses(struct collector *c, struct slice_facts *facts,
			struct db_event_stats events[MAX_EVENTS])
{
	struct sampler_losses losses = sampler_take_losses(c->sampler);

	facts->counters[DB_LOST_MAPPING_RECORDS] = losses.mapping_records;
	c->status.lost_mapping_records += losses.mapping_records;
	for (size_t i = 0; i < c->target->sampler.event_count; i++) {
		c->status.lost += events[i].lost[DB_LOST_RING] = losses.samples[i];
		c->status.throttled += events[i].throttled = losses.throttled[i];
		c->status.skipped += events[i].skipped = losses.skipped[i];
		if (c->target->sampler.events[i].kind <= EVENT_DEVICE) {
			events[i].enabled_ns = losses.enabled[i];
			events[i].running_ns = losses.running[i];
		}
	}
}

static struct raw_slice *end_slice(struct collector *c, int64_t end, const char *mark)
{
	struct slice_facts facts = { c->slice_start, end, c->wall_offset, .mark = mark };
	struct db_event_stats events[MAX_EVENTS] = { 0 };

	drain(c, end);
	tracker_settle(c->feed.tracker, end);
	image_cache_submit(c->images.cache);
	struct raw_slice *raw = aggregator_take(&c->feed.aggregator);

	take_losses(c, &facts, events);
	cpu_stat_read(&c->cpu_stat, c->status.cpus, end - c->slice_start, facts.counters);
	facts.counters[DB_CPU_CHANGES] = c->status.cpu_changes - c->cpu_changes_stored;
	c->cpu_changes_stored = c->status.cpu_changes;
	if (c->status.is_throttled)
		facts.counters[c->status.last_limit.cause] = (uint64_t)(end - c->slice_start);
	target_describe(c->target, c->sampler, c->status.divisor, &facts, events);
	if (c->feed.waiting.poller)
		events[c->target->sampler.event_count].flags =
			DB_EVENT_TIME | DB_EVENT_WEIGHED | DB_EVENT_EXACT;
	raw_slice_describe(raw, &facts);
	if (step_throttle(c))
		apply_throttle(c);
	begin_slice(c, end);
	c->needs_review = true;
	return raw;
}

static void send_off(struct collector *c, struct raw_slice *raw, struct completion completion)
{
	pending_slices_add(&c->pending_slices, raw, completion);
	retry(c);
}

static void submit_slice(struct collector *c, int64_t end)
{
	send_off(c, end_slice(c, end, NULL), (struct completion){ 0 });
}

static void start_cpu_stat(struct collector *c)
{
	const struct target *target = c->target;
	bool is_daemon = target->kind == TARGET_MACHINE;

	c->cpu_stat = (struct cpu_stat){
		.cgroup = is_daemon ? target->sampler.cgroup : -1,
		.family = is_daemon ? 0 : target->pid,
		.watches_machine = is_daemon && target->sampler.cgroup < 0,
	};
	cpu_stat_read(&c->cpu_stat, c->status.cpus, 0, (uint64_t[DB_COUNTER_COUNT]){ 0 });
}

/* Closes the slices that are over, and returns the current time. */
static int64_t catch_up(struct collector *c)
{
	int64_t offset = clock_wall_offset();

	if (c->status.is_paused) { /* paused time belongs to no slice */
		c->wall_offset = offset;
		start_cpu_stat(c);
		begin_slice(c, clock_monotonic());
		return c->slice_start;
	}
	if (llabs(offset - c->wall_offset) > CLOCK_JUMP) {
		submit_slice(c, MAX(c->pace.drained_at, c->slice_start));
		c->must_check_cpus = true; /* a suspend takes CPUs offline without notice */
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
	/* A slice has a single rate, so a long slice ends early when the throttle level changes. */
	bool changes_level = !c->status.is_paused &&
			     now - c->throttle.last.time > MAX_THROTTLE_INTERVAL &&
			     step_throttle(c);

	if (changes_level || aggregator_is_full(&c->feed.aggregator))
		submit_slice(c, now);
	if (changes_level)
		apply_throttle(c);
}

static void adopt_sampler(struct collector *c)
{
	cpu_set_t allowed;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
		c->spare_cpus = (unsigned)MIN(CPU_COUNT(&allowed) - 1, MAX_HELPERS);
	else /* there are too many for the set */
		c->spare_cpus = MAX_HELPERS;
	c->pace.hears_of_new_files = sampler_sees_new_files(c->sampler);
	budget_set_cap(c->target->settings.max_memory);
	budget_set(BUDGET_RINGS, sampler_memory(c->sampler));
	wakeup_renew(&c->wakeup, c->target->kind == TARGET_MACHINE && !c->pace.hears_of_new_files,
		     c->target->cgroup_dir);
	registry_configure(c->languages.registry, settings_languages(&c->target->settings),
			   sampler_language_problem(c->sampler));
	c->status.cpus = sampler_cpu_count(c->sampler);
	c->throttle.cores = allowed_cores(c);
	c->lost_cgroup = c->lost_cpus = c->replacement_failed = false;
}

/* Switches to the `fresh` sampler, and ends the slice with all that the old rings hold. Returns the
 * old sampler. */
static struct sampler *hand_over(struct collector *c, struct sampler *fresh)
{
	struct sampler *old = c->sampler;

	drain(c, catch_up(c));
	sampler_stop(c->sampler);
	int64_t now = clock_monotonic();

	if (!c->status.is_paused)
		sampler_start(fresh);
	submit_slice(c, now);
	tracker_forget_offcpu(c->feed.tracker);
	poller_forget_stacks(c->feed.waiting.poller);
	c->sampler = fresh;
	apply_throttle(c);
	return old;
}

static struct error *replace_sampler(struct collector *c, struct texts *notes)
{
	struct sampler_config config = c->target->sampler;
	struct sampler *fresh;

	config.forerunner = c->lost_cpus ? NULL : c->sampler;
	TRY(sampler_open(&config, notes, &fresh));
	if (c->lost_cpus) {
		c->status.cpu_changes++;
		texts_add(notes, "CPUs went offline or came online; sampling goes on with %zu",
			  sampler_cpu_count(fresh));
	}
	struct sampler *old = hand_over(c, fresh);

	/* A CPU that had no events reported no mappings either. */
	sampler_skip_mappings(fresh, feed_read_processes(&c->feed));
	retry(c);
	if (c->lost_cgroup)
		start_cpu_stat(c);
	adopt_sampler(c);
	sampler_close(old);
	return NULL;
}

/* An event stops working when its CPU goes offline or its cgroup is removed. A service recreates
 * its cgroup at each restart. */
static void revive_events(struct collector *c, struct texts *notes)
{
	if (target_reopen_cgroup(c->target)) {
		c->lost_cgroup = true;
		cpu_stat_forget_cgroup(&c->cpu_stat);
	}
	c->lost_cpus = c->lost_cpus || sampler_is_stale(c->sampler, c->must_check_cpus);
	c->must_check_cpus = false;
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

	c->needs_review = c->feed.saw_cgroup = false;
	revive_events(c, notes);
	if (c->status.last_limit.time != c->told_of_shedding) {
		c->told_of_shedding = c->status.last_limit.time;
		texts_add(notes, "sampling is cut back for now: %s", c->status.last_limit.reason);
	}
	if (!c->told_of_mappings && tracker_has_dropped_mappings(c->feed.tracker)) {
		c->told_of_mappings = true;
		texts_add(
			notes,
			"the mappings of all processes have filled their share of --max-memory; idle and large processes lose theirs until they next run");
	}
	if (!c->status.orphaned && fstat(c->writer.store.lock, &st) == 0 && !st.st_nlink) {
		c->status.orphaned = true;
		texts_add(notes, "the database was deleted");
	}
}

static void take_notes(struct collector *c, struct texts *notes)
{
	image_cache_take_notes(c->images.cache, notes);
	registry_take_notes(c->languages.registry, notes);
	if (c->writer_thread)
		writer_thread_take_notes(c->writer_thread, notes);
}

/* Returns the number of the caller's descriptors that are ready. */
static int wait_for_work(struct collector *c, struct pollfd *fds, size_t count)
{
	struct pace *pace = &c->pace;

	/* A recording is short, and its programs are often new. */
	int64_t last_miss = c->target->kind == TARGET_MACHINE
				    ? image_cache_last_miss(c->images.cache)
				    : pace->drained_at;
	unsigned unknown_files = image_cache_unknown_files(c->images.cache);

	/* The next new file may reuse the inode of the file that was just unknown to the cache. */
	if (unknown_files != c->unknown_files)
		sampler_forget_files(c->sampler);
	c->unknown_files = unknown_files;
	pace->last_miss = last_miss;
	int ready = wakeup_wait(&c->wakeup, pace, c->sampler, c->slice_end, fds, count);

	if (c->wakeup.cpus_changed)
		c->needs_review = c->must_check_cpus = true;
	c->needs_review |= c->wakeup.cgroup_made;
	return ready;
}

void collector_run(struct collector *c, struct pollfd *fds, size_t count, struct texts *notes)
{
	for (int others = 0; others <= 0 && !notes->len;) {
		others = wait_for_work(c, fds, count);
		work(c);
		if (c->needs_review || c->feed.saw_cgroup)
			review(c, notes);
		take_notes(c, notes);
	}
}

static struct error *start(struct collector *c, const char *database, struct texts *notes)
{
	struct target *target = c->target;
	bool is_daemon = target->kind == TARGET_MACHINE;

	worker_forgo_disassembly();
	TRY(spawner_start());
	TRY(target_resolve(target, notes));
	c->walker = walker_new(target->pid, functions_define, &c->languages.functions);
	c->languages.registry = registry_new(c->walker, c->wakeup.readings);
	c->languages.pager = pager_new();
	target->sampler.walker = settings_languages(&target->settings) ? c->walker : NULL;
	TRY(sampler_open(&target->sampler, notes, &c->sampler));
	adopt_sampler(c);
	TRY(worker_check());
	if (target->settings.group.made)
		umask(022); /* for the directories above the database */
	TRY(db_writer_open(database, !is_daemon, &c->writer));
	TRY(db_group_apply(c->writer.store.dir, target->settings.group, true));
	/* A recording is cut down only on request. */
	struct db_limits limits =
		db_writer_limit(&c->writer, target->settings.limits,
				is_daemon ? DAEMON_LIMITS : (struct db_limits){ 0 });
	struct error *err = error_wrap(db_seal(&c->writer, true), "cannot write to %s", database);

	/* A daemon keeps running on a full disk. */
	if (err && !is_daemon)
		return error_remedy(err, "make room there, or give --db another directory");
	error_to_note(err, notes);
	images_open(&c->writer.store.quota, c->languages.registry, &c->images);
	c->feed = (struct feed){ .target = target,
				 .image_cache = c->images.cache,
				 .languages = &c->languages,
				 .namer = namer_new() };
	TRY(writer_thread_start(&c->writer, &c->images, c->feed.namer, limits, &c->writer_thread));
	c->status.run = c->writer.run;
	c->feed.waiting = waiting_open(target, c->status.cpus, c->wakeup.readings, notes);
	feed_start(&c->feed, c->wakeup.readings);
	await_processes(c);
	memory_trim(); /* libbpf has read the kernel's types */
	c->wall_offset = clock_wall_offset();
	c->pace.drained_at = c->pace.mapped_at = c->feed.mapped_at = clock_monotonic();
	start_cpu_stat(c);
	begin_slice(c, c->pace.drained_at);
	start_throttle(c);
	c->status.is_paused = target->starts_paused;
	if (!target->starts_paused)
		sampler_start(c->sampler);
	poller_pause(c->feed.waiting.poller, target->starts_paused);
	return NULL;
}

struct error *collector_open(const char *database, struct target *target, struct texts *notes,
			     struct collector **out)
{
	struct collector *c = ecalloc(1, sizeof(*c));

	c->status.target = c->target = target;
	c->writer = DB_WRITER_NONE;
	c->wakeup = wakeup_open();
	struct error *err = start(c, database, notes);

	if (err)
		collector_free(c, false);
	else
		*out = c;
	return err;
}

void collector_flush(struct collector *c, const char *mark, struct completion completion)
{
	send_off(c, end_slice(c, catch_up(c), mark), completion);
}

void collector_pause(struct collector *c, bool pauses)
{
	if (pauses == c->status.is_paused)
		return;
	poller_pause(c->feed.waiting.poller, pauses);
	if (pauses)
		sampler_stop(c->sampler);
	int64_t now = catch_up(c);

	if (pauses) {
		submit_slice(c, now);
		tracker_forget_offcpu(c->feed.tracker);
	} else {
		sampler_start(c->sampler);
	}
	c->status.is_paused = pauses;
}

struct error *collector_prepare_change(const struct collector *c, struct collector_change *change,
				       struct texts *notes)
{
	TRY(target_resolve(&change->target, notes));
	change->target.sampler.walker =
		settings_languages(&change->target.settings) ? c->walker : NULL;
	kernel_functions_load(&change->target, &change->functions);
	TRY(sampler_open(&change->target.sampler, notes, &change->sampler));
	change->waiting = waiting_open(&change->target, sampler_cpu_count(change->sampler),
				       c->wakeup.readings, notes);
	cgroups_walk(&change->target.cgroups); /* the new rings report all later ones */
	return db_group_apply(c->writer.store.dir, change->target.settings.group, false);
}

void collector_apply_change(struct collector *c, struct collector_change *change)
{
	struct collector_change fresh = *change;

	change->sampler = hand_over(c, fresh.sampler);
	await_stacks(c, BRIEFLY);
	change->target = *c->target;
	change->functions = c->feed.functions;
	change->waiting = c->feed.waiting;
	*c->target = fresh.target;
	c->feed.waiting = fresh.waiting;
	poller_pause(fresh.waiting.poller, c->status.is_paused);
	c->feed.functions = fresh.functions;
	sampler_skip_mappings(c->sampler,
			      feed_change(&c->feed, &change->target.settings, c->slice_start));
	start_cpu_stat(c);
	begin_slice(c, c->slice_start);
	adopt_sampler(c);
	start_throttle(c);
	writer_thread_limit(c->writer_thread, c->target->settings.limits);
}

void collector_change_release(struct collector_change *change)
{
	sampler_close(TAKE(change->sampler));
	waiting_close(&change->waiting);
	kernel_functions_release(&change->functions);
	target_release(&change->target);
}

void collector_reset(struct collector *c, struct completion completion)
{
	submit_slice(c, catch_up(c));
	await_stacks(c, BRIEFLY);
	tracker_renew_files(c->feed.tracker);
	poller_forget_stacks(c->feed.waiting.poller);
	writer_thread_reset(c->writer_thread, completion);
	memset(c->pending_slices.counters, 0, sizeof(c->pending_slices.counters));
	c->status.lost = c->status.lost_mapping_records = c->status.throttled = c->status.skipped =
		0;
}

struct collector_status collector_status(struct collector *c)
{
	c->status.writer_thread = writer_thread_status(c->writer_thread);
	c->status.processes = c->feed.processes;
	c->status.counters = c->pending_slices.counters;
	c->status.is_shedding = sampler_is_shedding(c->sampler);
	c->status.polls_waits = c->feed.waiting.poller;
	c->status.poll_interval = poller_interval(c->feed.waiting.poller);
	c->status.hung_processes = poller_hung_processes(c->feed.waiting.poller);
	c->status.waiting_problem = c->feed.waiting.problem;
	return c->status;
}

void collector_list_runtimes(const struct collector *c, struct runtime_statuses *out)
{
	registry_list(c->languages.registry, tracker_processes(c->feed.tracker), out);
}

int collector_directory(const struct collector *c)
{
	return c->writer.store.dir;
}

struct error *collector_finish(struct collector *c, struct collector_status *last,
			       struct texts *notes)
{
	sampler_stop(c->sampler);
	poller_pause(c->feed.waiting.poller, true);
	submit_slice(c, catch_up(c));
	await_stacks(c, MINUTE);
	struct error *err = writer_thread_finish(TAKE(c->writer_thread), &c->status.writer_thread);

	/* A short recording must still say which of its runtimes had only native frames. */
	registry_await(c->languages.registry);
	registry_publish(c->languages.registry, tracker_processes(c->feed.tracker));
	take_notes(c, notes);
	c->status.processes = c->feed.processes;
	*last = c->status;
	return err;
}

bool collector_free(struct collector *c, bool is_in_use)
{
	if (!c)
		return true;
	if (c->writer_thread)
		error_free(writer_thread_finish(c->writer_thread, &c->status.writer_thread));
	sampler_close(c->sampler);
	is_in_use |= !feed_release(&c->feed) || c->status.writer_thread.left_thread;
	languages_release(&c->languages);
	if (!images_close(&c->images, is_in_use) || !registry_free(c->languages.registry) ||
	    !pager_free(c->languages.pager) || !namer_free(c->feed.namer)) {
		db_store_let_go(&c->writer.store);
		return false;
	}
	walker_free(c->walker);
	wakeup_close(&c->wakeup);
	db_writer_close(&c->writer);
	free(c);
	return true;
}
