#include "daemon/track/tracker.h"

#include "daemon/track/offcpu.h"
#include "daemon/track/timeline.h"
#include "libbase/clock.h"
#include "libbase/text/text.h"

#define IDLE_AFTER MINUTE /* without a sample */
#define MAX_CPUS 65536
#define REAPING_DELAY (2 * SECOND)
#define TIMEOUT (10 * SECOND) /* for an unwind table */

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
	uint32_t expected;
	int64_t next_reaping;
	size_t mappings_left; /* their memory after the last were dropped, or less */
	bool dropped_mappings;
	struct pids needs_rescan;
	VEC(struct task) on_cpu; /* by CPU; filled only if switches are reported */
	struct trace trace;
};

struct tracker *tracker_new(const struct tracker_config *config, struct aggregator *aggregator)
{
	struct tracker *tracker = ecalloc(1, sizeof(*tracker));

	tracker->config = *config;
	tracker->aggregator = aggregator;
	tracer_init(&tracker->tracer, &tracker->config);
	tracker->deferred.tracer = &tracker->tracer;
	tracker->deferred.max_bytes = config->deferred_memory;
	tracker->offcpu_waits.deferred = &tracker->deferred;
	tracker->offcpu_waits.aggregator = aggregator;
	return tracker;
}

void tracker_free(struct tracker *tracker)
{
	if (!tracker)
		return;
	vec_release(&tracker->on_cpu);
	pids_release(&tracker->needs_rescan);
	offcpu_forget_all(&tracker->offcpu_waits);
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

	return (struct context_key){
		.event = record->sample.event,
		.app = thread->process->app ? thread->process->app : UNKNOWN_PATH,
		.comm = thread->comm,
		.cgroup = config->cgroup_path(config->context, record->sample.cgroup, record->pid),
		.pid = record->pid ? record->pid + 1 : 0, /* NO_PID becomes 0 too */
		.tid = config->separate_threads && record->tid ? record->tid + 1 : 0,
		.cpu = config->separate_cpus ? record->sample.cpu + 1 : 0,
		.labels = record->sample.labels,
	};
}

static struct context_handle context_of(struct tracker *tracker, struct thread *thread,
					const struct record *record)
{
	const struct tracker_config *config = &tracker->config;
	const struct sample *sample = &record->sample;
	uint32_t cpu = config->separate_cpus ? sample->cpu + 1 : 0;

	if (thread->context_serial == tracker->aggregator->serial && thread->context_cpu == cpu &&
	    thread->context_cgroup == sample->cgroup && thread->context_event == sample->event &&
	    thread->context_labels == sample->labels)
		return thread->context;
	struct context_key key = key_of(tracker, thread, record);

	/* Inside exec, the kernel has not yet said what is being run. on_map() fills that in. */
	key.awaits_app = thread->process->awaits_app;
	if (key.awaits_app)
		aggregator_mark(tracker->aggregator, &thread->process->unnamed_contexts);
	thread->context = aggregator_context(tracker->aggregator, &key);
	thread->context_serial = tracker->aggregator->serial;
	thread->context_cpu = cpu;
	thread->context_cgroup = sample->cgroup;
	thread->context_event = sample->event;
	thread->context_labels = sample->labels;
	return thread->context;
}

static void ask_for_rescan(struct tracker *tracker, struct process *process, int64_t now)
{
	if (now < process->next_rescan || !process->pid || process->pid == NO_PID)
		return;
	process->next_rescan = now + backoff(process->rescans++);
	vec_add(&tracker->needs_rescan, process->pid);
}

/* Builds the sample's trace in `tracker->trace`. Returns a kept copy if the trace must wait for a
 * table or `is_to_be_kept` is set, otherwise NULL. */
static struct kept_trace *follow(struct tracker *tracker, struct thread *thread,
				 const struct record *record, bool is_to_be_kept)
{
	struct tracer *tracer = &tracker->tracer;
	struct process *process = thread->process;
	struct trace *trace = &tracker->trace;
	uint64_t requests = tracer->resolver.requests;
	struct user_stack stack;

	process->sampled_at = record->time;
	resolver_tidy(&tracer->resolver);
	bool waits =
		trace_begin(tracer, thread, record, trace, &stack) &&
		!trace_unwind(tracer, process, record, &stack,
			      deferred_has_room(&tracker->deferred) ? TRACE_WAITS : TRACE_HURRIES,
			      trace);

	if ((trace->frames.at->file == tracer->resolver.unknown &&
	     record->sample.mode == MODE_USER) ||
	    (!process->app && !process->awaits_app) || process->lacks_mappings)
		ask_for_rescan(tracker, process, record->time);
	if (waits && requests != tracer->resolver.requests)
		trace_look_ahead(tracer, process, record, &stack);
	if (!waits && !is_to_be_kept)
		return NULL;
	return deferred_keep(&tracker->deferred, trace, process, record, waits ? &stack : NULL);
}

static void count(struct tracker *tracker, struct thread *thread, const struct record *record)
{
	struct kept_trace *kept = follow(tracker, thread, record, false);
	struct due due = { tracker->aggregator->open,
			   context_of(tracker, thread, record),
			   record->sample.event,
			   1,
			   record->sample.weight,
			   true,
			   0 };

	if (tracker->config.keeps_timeline)
		due.sample =
			timeline_add(&tracker->tracer.resolver, due.slice, thread->process, record);
	if (kept) {
		kept_trace_count(&tracker->deferred, kept, due);
		kept_trace_release(kept);
	} else {
		trace_count(&tracker->tracer, &tracker->trace, &due);
	}
}

static void on_switch(struct tracker *tracker, struct thread *thread, const struct record *record)
{
	if (thread->ended_at) /* an exiting thread never comes back */
		return;
	struct kept_trace *kept = follow(tracker, thread, record, true);
	struct context_key who = key_of(tracker, thread, record);

	offcpu_begin(&tracker->offcpu_waits, record->sample.task, kept, &who, record->time,
		     record->sample.factor, record->sample.interval,
		     tracker->config.off_cpu_period);
}

static void on_sample(struct tracker *tracker, const struct record *record)
{
	bool is_idle = !record->pid && !tracker->config.pid_0_is_foreign;
	struct thread *thread = tracker->config.family_only
					? processes_find_thread(&tracker->all, record->pid,
								record->tid, record->time)
					: processes_need_thread(&tracker->all, record->pid,
								record->tid, record->time);

	if (!thread)
		return;
	if (is_idle && !thread->process->app) {
		thread->process->app = estrdup(KERNEL_PATH);
		thread_rename(thread, "swapper");
	}
	if (record->sample.factor) {
		on_switch(tracker, thread, record);
		return;
	}
	count(tracker, thread, record);
}

/* An SPE record names no process. If it names no thread either, it belongs to the thread that was
 * running on its CPU. */
static void on_packets(struct tracker *tracker, const struct record *record)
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
	on_sample(tracker, &named);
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

static void on_map(struct tracker *tracker, const struct record *record)
{
	struct thread *thread =
		processes_need_thread(&tracker->all, record->pid, record->tid, record->time);
	struct process *process = thread->process;
	struct mapped_file *file = mapped_file_new(record->text, &record->mapping);

	file->label = record->build_id ? estrdup(record->build_id) : NULL;
	/* The kernel maps the executable before its interpreter. */
	if (process->awaits_app
		    ? file->kind == DB_IMAGE_ELF
		    : tracker->config.recorded_kernel && seems_the_program(thread, file)) {
		free(process->app);
		process->app = estrdup(file->path);
		process->awaits_app = false;
		if (!aggregator_name_app(tracker->aggregator, process->unnamed_contexts,
					 process->pid, process->app))
			thread->context_serial = 0;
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
	size_t limit = tracker->config.mapping_memory;
	size_t used = address_spaces_memory();

	tracker->mappings_left = MIN(tracker->mappings_left, used);
	if (!limit || used <= MAX(limit, tracker->mappings_left + limit / 4))
		return;
	processes_drop_mappings(&tracker->all, limit / 4 * 3, now - IDLE_AFTER);
	tracker->mappings_left = address_spaces_memory();
	tracker->dropped_mappings = true;
}

bool tracker_has_dropped_mappings(const struct tracker *tracker)
{
	return tracker->dropped_mappings;
}

void tracker_feed(struct tracker *tracker, const struct record *record)
{
	struct processes *all = &tracker->all;

	if (record->kind == RECORD_SAMPLE) {
		(record->sample.packets.len ? on_packets : on_sample)(tracker, record);
		return;
	}
	if (record->kind == RECORD_SWITCH) {
		on_switch_in(tracker, record);
		return;
	}
	if (record->kind == RECORD_ON_CPU) {
		on_return(tracker, record);
		return;
	}
	if (tracker->config.kernel)
		kernel_map_feed(tracker->config.kernel, record);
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
		on_map(tracker, record);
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
		processes_exit(all, record);
		break;
	default:
		break;
	}
	limit_mappings(tracker, record->time);
	if (record->time >= tracker->next_reaping) {
		processes_reap(all, record->time - REAPING_DELAY);
		tracker->next_reaping = record->time + REAPING_DELAY;
	}
}

void tracker_expect(struct tracker *tracker, uint32_t pid)
{
	tracker->expected = pid;
}

void tracker_adopt(struct tracker *tracker, const struct procfs_process *seen)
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
		aggregator_name_app(tracker->aggregator, unnamed, process->pid, process->app);
}

void tracker_forget(struct tracker *tracker, uint32_t pid)
{
	processes_forget(&tracker->all, pid);
}

void tracker_list_pids(const struct tracker *tracker, struct pids *out)
{
	intmap_each(slot, &tracker->all.by_pid)
		vec_add(out, (uint32_t)slot->key);
	if (tracker->expected)
		vec_add(out, tracker->expected);
}

void tracker_take_rescans(struct tracker *tracker, struct pids *out)
{
	*out = tracker->needs_rescan;
	tracker->needs_rescan = (struct pids){ 0 };
}

void tracker_settle(struct tracker *tracker, int64_t now)
{
	offcpu_count_all(&tracker->offcpu_waits, now);
}

double tracker_retry(struct tracker *tracker, int64_t now)
{
	rule_cache_warm(&tracker->tracer.rules);
	deferred_retry(&tracker->deferred, now - TIMEOUT);
	return (double)tracker->deferred.bytes / (double)MAX(tracker->deferred.max_bytes, 1);
}

void tracker_forget_offcpu(struct tracker *tracker)
{
	offcpu_forget_all(&tracker->offcpu_waits);
}

void tracker_reconfigure(struct tracker *tracker, const struct tracker_config *config)
{
	tracker->config = *config;
	tracker->deferred.max_bytes = config->deferred_memory;
}

void tracker_renew_files(struct tracker *tracker)
{
	offcpu_forget_all(&tracker->offcpu_waits);
	resolver_renew(&tracker->tracer.resolver, &tracker->all);
}
