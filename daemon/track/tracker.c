#include "daemon/track/tracker.h"

#include "daemon/names/namer.h"
#include "daemon/threads/budget.h"
#include "daemon/track/batch.h"
#include "daemon/track/holds.h"
#include "daemon/track/offcpu.h"
#include "daemon/track/timeline.h"
#include "daemon/track/waits.h"
#include "events/record/payload.h"
#include "libbase/clock.h"
#include "libbase/text/text.h"

#define IDLE_AFTER MINUTE /* without a sample */
#define YOUNG_FOR (100 * MILLISECOND)
#define MAX_CPUS 65536
#define REAPING_DELAY (2 * SECOND)
#define LONGEST_UNREAPED (30 * SECOND)
#define REAPED_SHARE 4	      /* one in so many */
#define TIMEOUT (10 * SECOND) /* for an unwind table */
#define PROC_TIMEOUT (3 * SECOND)
/* A process that makes this many mappings, and then is not sampled for a second more, is probably
 * outside the watched cgroup. */
#define MAX_IDLE_MAPPINGS 4096
#define STACKS_BEFORE_WARMING 4
#define STAYS_WARM (20 * MILLISECOND)
#define MEMORY_STEP (16 << 10) /* a smaller change is not worth a look at the budget */

struct task {
	uint32_t pid, tid;
};

struct tracker {
	struct tracker_config config;
	struct aggregator *aggregator;
	struct processes all;
	struct tracer tracer;
	struct deferred_stacks deferred;
	struct offcpu_waits offcpu_waits;
	struct waits waits;
	struct holds holds;
	struct batch batch;
	size_t stacks_in_round;
	int64_t warmed_at;
	uint32_t expected;
	uint64_t requests; /* the resolver's, when the current trace began */
	int64_t reaped_at;
	size_t endings;	      /* exits and execs since then */
	size_t mappings_left; /* their memory after the last were dropped, or less */
	bool dropped_mappings;
	struct pids needs_rescan;
	VEC(struct task) on_cpu; /* by CPU; filled only if switches are reported */
	struct trace trace;
};

static bool describe(void *context, const struct sighting *sighting, struct context_key *out);

struct tracker *tracker_new(const struct tracker_config *config, struct aggregator *aggregator)
{
	struct tracker *tracker = ecalloc(1, sizeof(*tracker));

	tracker->config = *config;
	tracker->aggregator = aggregator;
	tracer_init(&tracker->tracer, &tracker->config);
	tracker->deferred.tracer = &tracker->tracer;
	tracker->offcpu_waits.deferred = &tracker->deferred;
	tracker->offcpu_waits.aggregator = aggregator;
	tracker->waits =
		(struct waits){ &tracker->deferred, aggregator, describe, .context = tracker };
	return tracker;
}

void tracker_free(struct tracker *tracker)
{
	if (!tracker)
		return;
	vec_release(&tracker->on_cpu);
	pids_release(&tracker->needs_rescan);
	holds_release(&tracker->holds);
	batch_release(&tracker->batch);
	tracker_forget_offcpu(tracker);
	deferred_retry(&tracker->deferred, INT64_MAX);
	processes_release(&tracker->all);
	tracer_release(&tracker->tracer);
	vec_release(&tracker->trace.frames);
	free(tracker);
}

static struct context_key key_of(struct tracker *tracker, const struct thread *thread,
				 const struct record *record)
{
	const struct tracker_config *config = &tracker->config;
	const char *cgroup =
		config->cgroup_path(config->context, record->sample.cgroup, record->pid);

	if (config->namer)
		namer_notice(config->namer, thread->process, cgroup, record->time);
	return (struct context_key){
		.event = record->sample.event,
		.app = thread->process->app ? thread->process->app : UNKNOWN_PATH,
		.comm = thread->comm,
		.cgroup = cgroup,
		.pid = record->pid ? record->pid + 1 : 0, /* NO_PID becomes 0 too */
		.tid = config->separate_threads && record->tid ? record->tid + 1 : 0,
		.cpu = config->separate_cpus ? record->sample.cpu + 1 : 0,
		.labels = record->sample.labels,
	};
}

static bool describe(void *context, const struct sighting *sighting, struct context_key *out)
{
	struct tracker *tracker = context;
	const struct thread *thread =
		processes_find_thread(&tracker->all, sighting->pid, sighting->tid, sighting->time);

	if (thread)
		*out = key_of(tracker, thread,
			      &(struct record){ .pid = sighting->pid,
						.tid = sighting->tid,
						.time = sighting->time,
						.sample = { .event = tracker->config.polled_event,
							    .cgroup = sighting->cgroup,
							    .cpu = NO_CPU } });
	return thread;
}

static struct context_handle context_of(struct tracker *tracker, struct raw_slice *slice,
					struct thread *thread, const struct record *record)
{
	const struct tracker_config *config = &tracker->config;
	const struct sample *sample = &record->sample;
	uint32_t cpu = config->separate_cpus ? sample->cpu + 1 : 0;

	if (thread->context_serial == slice->serial && thread->context_cpu == cpu &&
	    thread->context_cgroup == sample->cgroup && thread->context_event == sample->event &&
	    thread->context_labels == sample->labels)
		return thread->context;
	struct context_key key = key_of(tracker, thread, record);

	/* Inside exec, the kernel has not yet said what is being run. on_map() fills that in. */
	key.awaits_app = thread->process->awaits_app;
	if (key.awaits_app)
		aggregator_mark(slice, &thread->process->unnamed_contexts);
	thread->context = aggregator_context(slice, &key);
	thread->context_serial = slice->serial;
	thread->context_cpu = cpu;
	thread->context_cgroup = sample->cgroup;
	thread->context_event = sample->event;
	thread->context_labels = sample->labels;
	return thread->context;
}

static void read_from_proc(struct tracker *tracker, uint32_t pid, int64_t now, bool is_suspect)
{
	holds_begin(&tracker->holds, pid, now, is_suspect);
	vec_add(&tracker->needs_rescan, pid);
}

/* Returns whether the process is now held. */
static bool ask_for_rescan(struct tracker *tracker, struct process *process, int64_t now)
{
	if (!tracker->config.reads_proc || now < process->next_rescan || !process->pid ||
	    process->pid == NO_PID)
		return false;
	process->next_rescan = now + backoff(process->rescans++);
	read_from_proc(tracker, process->pid, now, false);
	return true;
}

/* Begins the sample's trace in `tracker->trace`. Returns whether `stack` remains to be unwound. */
static bool begin(struct tracker *tracker, struct thread *thread, const struct record *record,
		  struct user_stack *stack)
{
	struct resolver *resolver = &tracker->tracer.resolver;

	resolver_tidy(resolver);
	tracker->requests = resolver->requests;
	bool has_stack = trace_begin(&tracker->tracer, thread, record, &tracker->trace, stack);

	if (tracker->trace.frames.at->file == resolver->unknown && record->sample.mode == MODE_USER)
		ask_for_rescan(tracker, thread->process, record->time);
	return has_stack;
}

/* Adds the user frames. Returns false instead if the trace must wait for a table, and may. */
static bool finish(struct tracker *tracker, struct process *process, const struct record *record,
		   const struct user_stack *stack, const struct unwound *ahead, struct trace *trace)
{
	struct tracer *tracer = &tracker->tracer;

	if (trace_unwind(tracer, process, record, stack, ahead, TRACE_WAITS, trace))
		return true;
	if (!deferred_has_room(&tracker->deferred))
		return trace_unwind(tracer, process, record, stack, NULL, TRACE_HURRIES, trace);
	if (tracker->requests != tracer->resolver.requests)
		trace_look_ahead(tracer, process, record, stack);
	tracker->requests = tracer->resolver.requests;
	return false;
}

static void finish_and_count(struct tracker *tracker, struct process *process,
			     const struct record *record, const struct user_stack *stack,
			     const struct unwound *ahead, struct trace *trace, struct due due)
{
	if (finish(tracker, process, record, stack, ahead, trace)) {
		trace_count(&tracker->tracer, trace, &due);
		return;
	}
	struct kept_trace *kept = deferred_keep(&tracker->deferred, trace, process, record, stack);

	kept_trace_count(&tracker->deferred, kept, due);
	kept_trace_release(kept);
}

static void count_batched(void *tracker, struct batched *sample)
{
	finish_and_count(tracker, sample->process, &sample->record, &sample->stack,
			 &sample->unwound, &sample->trace, sample->due);
}

/* After a pause, the processor's caches hold nothing of what the next stacks will need. */
static void warm_up(struct tracker *tracker)
{
	struct rule_cache *rules = &tracker->tracer.unwinder.rules;
	int64_t now = clock_monotonic();

	if (now - tracker->warmed_at < STAYS_WARM)
		return;
	tracker->warmed_at = now;
	warm(rules, sizeof(*rules));
	aggregator_warm(tracker->aggregator);
}

void tracker_end_round(struct tracker *tracker)
{
	tracker->stacks_in_round = 0;
	batch_run(&tracker->batch, &tracker->tracer.unwinder, count_batched, tracker);
}

void tracker_share_unwinding(struct tracker *tracker, unsigned helpers)
{
	tracker->batch.helpers = helpers;
}

static void count(struct tracker *tracker, struct raw_slice *slice, struct thread *thread,
		  const struct record *record)
{
	struct process *process = thread->process;
	struct user_stack stack;
	bool has_stack = begin(tracker, thread, record, &stack);
	struct due due = { slice,
			   context_of(tracker, slice, thread, record),
			   record->sample.event,
			   1,
			   record->sample.weight,
			   true,
			   0 };

	if (has_stack && ++tracker->stacks_in_round == STACKS_BEFORE_WARMING)
		warm_up(tracker);
	if (tracker->config.keeps_timeline)
		due.sample = timeline_add(&tracker->tracer.resolver, slice, process, record);
	if (!has_stack)
		trace_count(&tracker->tracer, &tracker->trace, &due);
	else if (tracker->batch.helpers && record->sample.is_in_ring)
		batch_add(&tracker->batch, process, record, &stack, &tracker->trace, due);
	else
		finish_and_count(tracker, process, record, &stack, NULL, &tracker->trace, due);
	if (tracker->batch.len == BATCH_SIZE)
		tracker_end_round(tracker);
}

static struct kept_trace *keep(struct tracker *tracker, struct thread *thread,
			       const struct record *record)
{
	struct user_stack stack;
	bool waits = begin(tracker, thread, record, &stack) &&
		     !finish(tracker, thread->process, record, &stack, NULL, &tracker->trace);

	return deferred_keep(&tracker->deferred, &tracker->trace, thread->process, record,
			     waits ? &stack : NULL);
}

static void on_sighting(struct tracker *tracker, const struct record *record,
			struct kept_trace *trace)
{
	struct cursor bytes = record->sample.sighting;
	struct sighting sighting;

	cursor_copy(&bytes, &sighting, sizeof(sighting));
	waits_sight(&tracker->waits, &sighting, trace);
}

static void on_switch(struct tracker *tracker, struct thread *thread, const struct record *record)
{
	if (thread->ended_at) /* an exiting thread never comes back */
		return;
	struct kept_trace *kept = keep(tracker, thread, record);
	struct context_key who = key_of(tracker, thread, record);
	uint32_t kind = (record->sample.factor >> KIND_IN_FACTOR) - 1;

	who.wait = kind < WAIT_KINDS ? wait_kind_names[kind] : NULL;
	offcpu_begin(&tracker->offcpu_waits, record->sample.task, kept, &who, record->time,
		     record->sample.factor % (1U << KIND_IN_FACTOR), record->sample.interval,
		     tracker->config.off_cpu_period);
}

/* Returns false if the record must wait, because its process has just been held. */
static bool on_sample(struct tracker *tracker, struct raw_slice *slice, const struct record *record)
{
	bool is_idle = !record->pid && !tracker->config.pid_0_is_foreign;
	struct thread *thread = tracker->config.family_only
					? processes_find_thread(&tracker->all, record->pid,
								record->tid, record->time)
					: processes_need_thread(&tracker->all, record->pid,
								record->tid, record->time);

	if (!thread)
		return true;
	struct process *process = thread->process;

	process->sampled_at = record->time;
	process->idle_mappings = 0;
	if (is_idle && !process->app) {
		process->app = estrdup(KERNEL_PATH);
		thread_rename(thread, "swapper");
	}
	if (((!process->app && !process->awaits_app) || process->lacks_mappings) &&
	    ask_for_rescan(tracker, process, record->time))
		return false;
	/* A young process that runs has mostly ended before a hint could reach it. */
	bool is_fleeting = record->time - process->born_at < YOUNG_FOR &&
			   !record->sample.sighting.len && !record->sample.factor;

	if (tracker->config.languages && !record->sample.language.len && !is_fleeting)
		registry_hint(tracker->config.languages->registry, process, record->time);
	if (record->sample.sighting.len)
		on_sighting(tracker, record, keep(tracker, thread, record));
	else if (record->sample.factor)
		on_switch(tracker, thread, record);
	else
		count(tracker, slice, thread, record);
	return true;
}

/* An SPE record names no process. If it names no thread either, it belongs to the thread that was
 * running on its CPU. */
static struct record with_process(struct tracker *tracker, const struct record *record)
{
	struct record named = *record;
	uint32_t cpu = record->sample.cpu;
	struct task running = cpu < tracker->on_cpu.len ? tracker->on_cpu.at[cpu]
							: (struct task){ NO_PID, NO_PID };
	const struct thread *thread = intmap_get(&tracker->all.by_tid, record->tid);

	if (record->tid == NO_PID || record->tid == running.tid) {
		named.pid = running.pid;
		named.tid = running.tid;
	} else {
		named.pid = thread ? thread->process->pid : record->tid ? NO_PID : 0;
	}
	return named;
}

static void on_switch_in(struct tracker *tracker, const struct record *record)
{
	if (record->cpu >= MAX_CPUS)
		return;
	while (tracker->on_cpu.len <= record->cpu)
		vec_add(&tracker->on_cpu, { NO_PID, NO_PID });
	tracker->on_cpu.at[record->cpu] = (struct task){ record->pid, record->tid };
}

/* Guesses whether the file is the process's executable. A recording does not say what was running
 * before it began, and an old recording does not mark exec. */
static bool seems_the_program(const struct thread *thread, const struct mapped_file *file)
{
	const char *name = path_base(file->path);

	return file->kind == DB_IMAGE_ELF && !text_ends_with(name, ".so") &&
	       !strstr(name, ".so.") &&
	       (!thread->process->app ||
		(*thread->comm && text_after(name, thread->comm) &&
		 !text_after(path_base(thread->process->app), thread->comm)));
}

/* Whether a process maps so much, without being sampled, that it is cheaper to read /proc at its
 * next sample than to follow it. */
static bool is_churning(struct process *process, int64_t now)
{
	if (process->idle_mappings < MAX_IDLE_MAPPINGS) {
		process->idle_mappings++;
		process->churning_since = now;
	}
	return now - process->churning_since > SECOND && !process->awaits_app &&
	       (!process->sampled_at || now - process->sampled_at > IDLE_AFTER);
}

static void on_map(struct tracker *tracker, struct raw_slice *slice, const struct record *record)
{
	struct thread *thread =
		processes_need_thread(&tracker->all, record->pid, record->tid, record->time);
	struct process *process = thread->process;

	if (tracker->config.reads_proc && is_churning(process, record->time)) {
		process_drop_mappings(process);
		return;
	}
	struct mapped_file *file = mapped_file_new(record->text, &record->mapping);

	file->label = record->build_id ? estrdup(record->build_id) : NULL;
	/* The kernel maps the executable before its interpreter. */
	if (process->awaits_app
		    ? file->kind == DB_IMAGE_ELF
		    : tracker->config.recorded_kernel && seems_the_program(thread, file)) {
		free(process->app);
		process->app = estrdup(file->path);
		process->awaits_app = false;
		if (!aggregator_name_app(slice, process->unnamed_contexts, process->pid,
					 process->app))
			thread->context_serial = 0;
		else if (tracker->config.namer)
			namer_notice(tracker->config.namer, process, NULL, record->time);
	}
	process_map(process, file);
}

static bool concerns_us(struct tracker *tracker, const struct record *record)
{
	uint32_t pid = record->kind == RECORD_FORK ? record->parent.pid : record->pid;

	if (!record->pid)
		return false;
	if (record->kind == RECORD_EXEC && pid == tracker->expected) {
		tracker->expected = 0;
		return true;
	}
	if (!tracker->config.family_only || intmap_get(&tracker->all.by_pid, pid))
		return true;
	if (record->kind == RECORD_FORK) /* an unrelated process has taken the pid */
		processes_forget(&tracker->all, record->pid);
	return false;
}

static void on_return(struct tracker *tracker, const struct record *record)
{
	if (record->away.task) {
		offcpu_end(&tracker->offcpu_waits, record->away.task, record->away.since,
			   record->time);
	} else {
		offcpu_count_all(&tracker->offcpu_waits, record->time);
		offcpu_forget_all(&tracker->offcpu_waits);
	}
}

/* A process whose mappings were dropped has them read from /proc when it is sampled again. Files
 * that slices still hold cannot be dropped, so the next try waits until there is more to gain. */
static void limit_mappings(struct tracker *tracker, int64_t now)
{
	size_t tasks = processes_memory(&tracker->all) + waits_memory(&tracker->waits);
	size_t used = address_spaces_memory();
	size_t reported = budget_used(BUDGET_MAPPINGS);

	tracker->mappings_left = MIN(tracker->mappings_left, used);
	if (MAX(used + tasks, reported) - MIN(used + tasks, reported) < MEMORY_STEP)
		return;
	budget_set(BUDGET_MAPPINGS, used + tasks);
	size_t limit = budget_limit(BUDGET_MAPPINGS);

	limit -= MIN(tasks, limit / 2);
	if (used <= MAX(limit, tracker->mappings_left + limit / 4))
		return;
	processes_drop_mappings(&tracker->all, limit / 4 * 3, now - IDLE_AFTER);
	tracker->mappings_left = address_spaces_memory();
	tracker->dropped_mappings = true;
}

bool tracker_has_dropped_mappings(const struct tracker *tracker)
{
	return tracker->dropped_mappings;
}

/* Reaping looks at every thread, so among many it waits until some share of them has ended. */
static void reap_if_due(struct tracker *tracker, const struct record *record)
{
	tracker->endings += record->kind == RECORD_EXIT || record->kind == RECORD_EXEC;
	bool would_gain = tracker->endings >= tracker->all.by_tid.len / REAPED_SHARE;

	if (record->time - tracker->reaped_at < (would_gain ? REAPING_DELAY : LONGEST_UNREAPED))
		return;
	processes_reap(&tracker->all, record->time - REAPING_DELAY);
	tracker->reaped_at = record->time;
	tracker->endings = 0;
}

/* Applies a record that changes a process. */
static void on_change(struct tracker *tracker, struct raw_slice *slice, const struct record *record)
{
	struct processes *all = &tracker->all;
	bool is_ours = tracker->expected && record->pid == tracker->expected;

	if (!concerns_us(tracker, record))
		return;
	if (tracker->config.recorded_kernel &&
	    (record->kind == RECORD_MAP || record->kind == RECORD_COMM))
		thread_revive(processes_need_thread(all, record->pid, record->tid, record->time));
	switch (record->kind) {
	case RECORD_DATA_MAP:
		process_map_data(
			processes_need_thread(all, record->pid, record->tid, record->time)->process,
			&record->mapping);
		break;
	case RECORD_MAP:
		on_map(tracker, slice, record);
		break;
	case RECORD_COMM:
		thread_rename(processes_need_thread(all, record->pid, record->tid, record->time),
			      record->text);
		break;
	case RECORD_EXEC:
		processes_exec(all, record);
		if (is_ours)
			processes_note_own_child(all, record);
		break;
	case RECORD_FORK:
		processes_fork(all, record);
		break;
	case RECORD_EXIT:
		waits_end_thread(&tracker->waits, record->tid, record->time);
		processes_exit(all, record);
		break;
	default:
		break;
	}
	limit_mappings(tracker, record->time);
	reap_if_due(tracker, record);
}

/* A process whose mappings were dropped has nothing that could be wrong, and is read at its next
 * sample. */
static void on_loss(struct tracker *tracker, const struct record *record)
{
	const struct process *process = intmap_get(&tracker->all.by_pid, record->pid);

	if (!process || !process->lacks_mappings || process->space.count)
		read_from_proc(tracker, record->pid, record->time, true);
}

/* Applies a record of some process, or holds it back. Here, a RECORD_LOST means that records of
 * this one process may be missing. */
static void apply(struct tracker *tracker, struct raw_slice *slice, const struct record *record)
{
	struct hold *hold = holds_find(&tracker->holds, record);

	if (hold)
		holds_add(&tracker->holds, hold, slice, record);
	else if (record->kind == RECORD_ON_CPU)
		on_return(tracker, record);
	else if (record->kind == RECORD_LOST)
		on_loss(tracker, record);
	else if (record->kind == RECORD_SIGHTING)
		on_sighting(tracker, record, NULL);
	else if (record->kind != RECORD_SAMPLE)
		on_change(tracker, slice, record);
	else if (!on_sample(tracker, slice, record))
		holds_add(&tracker->holds, holds_find(&tracker->holds, record), slice, record);
}

static void adopt(struct tracker *tracker, const struct procfs_process *seen)
{
	if (seen->pid == tracker->expected)
		tracker->expected = 0;
	const struct process *process = intmap_get(&tracker->all.by_pid, seen->pid);
	struct context_mark unnamed = process && process->awaits_app ? process->unnamed_contexts
								     : (struct context_mark){ 0 };

	limit_mappings(tracker, seen->time); /* before, so that this process keeps its own */
	processes_adopt(&tracker->all, seen);
	process = intmap_get(&tracker->all.by_pid, seen->pid);
	if (process && process->app)
		aggregator_name_app(tracker->aggregator->open, unnamed, process->pid, process->app);
}

/* Ends a hold, and applies its records. `seen` is what /proc showed, or NULL. */
static void release(struct tracker *tracker, struct hold *hold, const struct procfs_process *seen)
{
	holds_end(&tracker->holds, hold);
	if (seen)
		adopt(tracker, seen);
	vec_each(held, &hold->records) {
		const struct record *record = &(*held)->record;

		if (seen && record->kind == RECORD_LOST && record->pid == seen->pid &&
		    record->time <= seen->time && !holds_find(&tracker->holds, record))
			adopt(tracker, seen);
		else
			apply(tracker, (*held)->slice, record);
	}
	hold_free(hold);
}

/* Ends the holds that have records from before `cutoff`, without waiting for /proc any longer. */
static void give_up_holds(struct tracker *tracker, int64_t cutoff)
{
	for (struct hold *hold; (hold = holds_find_overdue(&tracker->holds, cutoff));) {
		struct process *process = intmap_get(&tracker->all.by_pid, hold->pid);

		if (process && hold->is_suspect)
			process_drop_mappings(process);
		release(tracker, hold, NULL);
	}
}

void tracker_feed(struct tracker *tracker, const struct record *record)
{
	struct record named;

	if (record->kind == RECORD_SAMPLE && record->sample.packets.len) {
		named = with_process(tracker, record);
		record = &named;
	}
	if (record->kind == RECORD_SWITCH) {
		on_switch_in(tracker, record);
	} else if (record->kind == RECORD_POLLED) {
		waits_end_poll(&tracker->waits, record->time);
	} else if (record->kind == RECORD_BPF || record->kind == RECORD_LOST) {
		if (tracker->config.kernel)
			kernel_map_feed(tracker->config.kernel, record);
	} else {
		apply(tracker, tracker->aggregator->open, record);
	}
	if (tracker->holds.bytes && tracker->holds.bytes > budget_limit(BUDGET_HELD))
		give_up_holds(tracker, INT64_MAX);
}

void tracker_expect(struct tracker *tracker, uint32_t pid)
{
	tracker->expected = pid;
}

void tracker_distrust(struct tracker *tracker, uint32_t pid, int64_t now)
{
	apply(tracker, tracker->aggregator->open,
	      &(struct record){ .kind = RECORD_LOST, .pid = pid, .time = now });
}

void tracker_adopt(struct tracker *tracker, const struct procfs_process *seen, bool exists)
{
	struct hold *hold = intmap_get(&tracker->holds.by_pid, seen->pid);

	if (!hold || hold->pid != seen->pid || seen->time < hold->since)
		return; /* the hold that asked for it was given up */
	if (!exists && hold->is_suspect)
		processes_forget(&tracker->all, seen->pid);
	release(tracker, hold, exists ? seen : NULL);
}

void tracker_list_pids(const struct tracker *tracker, struct pids *out)
{
	intmap_each(slot, &tracker->all.by_pid)
		vec_add(out, (uint32_t)slot->key);
	intmap_each(slot, &tracker->holds.by_pid)
		vec_add(out, (uint32_t)slot->key);
	if (tracker->expected)
		vec_add(out, tracker->expected);
}

const struct processes *tracker_processes(const struct tracker *tracker)
{
	return &tracker->all;
}

void tracker_take_rescans(struct tracker *tracker, struct pids *out)
{
	*out = tracker->needs_rescan;
	tracker->needs_rescan = (struct pids){ 0 };
}

void tracker_settle(struct tracker *tracker, int64_t now)
{
	offcpu_count_all(&tracker->offcpu_waits, now);
	waits_count_all(&tracker->waits, now);
}

enum tracker_backlog tracker_retry(struct tracker *tracker, int64_t now)
{
	give_up_holds(tracker, now - PROC_TIMEOUT);
	deferred_retry(&tracker->deferred, now - TIMEOUT);
	if (tracker->holds.bytes || tracker->deferred.bytes > budget_limit(BUDGET_STACKS) / 8)
		return BACKLOG_URGENT;
	return tracker->deferred.bytes ? BACKLOG_SMALL : BACKLOG_NONE;
}

void tracker_forget_offcpu(struct tracker *tracker)
{
	waits_forget_all(&tracker->waits);
	offcpu_forget_all(&tracker->offcpu_waits);
}

void tracker_reconfigure(struct tracker *tracker, const struct tracker_config *config)
{
	tracker->config = *config;
}

void tracker_renew_files(struct tracker *tracker)
{
	tracker_forget_offcpu(tracker);
	resolver_renew(&tracker->tracer.resolver, &tracker->all);
	if (tracker->config.languages)
		functions_renew(&tracker->config.languages->functions);
}
