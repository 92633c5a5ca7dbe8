#include "daemon/track/tracker.h"

#include "libbase/clock.h"

#define NO_PID UINT32_MAX /* of a task that was already reaped */
#define AFTERLIFE (2 * SECOND)
#define MOST_HELD 1024
#define DEEPEST_STACK 1024

/* A sample from inside exec, before the kernel has said what is being run. */
struct held {
	struct record record;
	struct buf chain;
};

struct location {
	struct mapped_file *file;
	uint64_t offset;
};

struct tracker {
	struct tracker_config config;
	struct aggregator *aggregator;
	struct processes all;
	struct mapped_file *kernel, *unknown;
	uint32_t expected;
	int64_t next_reaping;
	VEC(struct held) held;
	struct pids puzzling;
	struct location stack[DEEPEST_STACK];
};

struct tracker *tracker_new(const struct tracker_config *config, struct aggregator *aggregator)
{
	struct tracker *tracker = ecalloc(1, sizeof(*tracker));

	tracker->config = *config;
	tracker->aggregator = aggregator;
	tracker->kernel = mapped_file_new(KERNEL_PATH, &(struct mapping){ 0 });
	tracker->unknown = mapped_file_new(UNKNOWN_PATH, &(struct mapping){ 0 });
	return tracker;
}

void tracker_free(struct tracker *tracker)
{
	if (!tracker)
		return;
	vec_each(held, &tracker->held)
		buf_release(&held->chain);
	vec_release(&tracker->held);
	pids_release(&tracker->puzzling);
	processes_release(&tracker->all);
	mapped_file_unref(tracker->kernel);
	mapped_file_unref(tracker->unknown);
	free(tracker);
}

/* 0.1 s, doubling up to about two minutes. */
static int64_t backoff(uint32_t attempts)
{
	return 100 * MILLISECOND << MIN(attempts, 10);
}

static void renew(struct mapped_file **file, uint32_t attempts)
{
	struct mapped_file *old = *file;

	*file = mapped_file_renew(old);
	(*file)->attempts = attempts;
	mapped_file_unref(old);
}

static struct mapped_file *sampled(struct tracker *tracker, struct mapped_file **file,
				   const struct process *process, const struct record *record)
{
	/* The first sample may have come from a child that was gone before anyone could look. */
	if (atomic_load_explicit(&(*file)->worth_retrying, memory_order_relaxed) &&
	    record->time > (*file)->sampled_at + backoff((*file)->attempts))
		renew(file, (*file)->attempts + 1);
	atomic_store_explicit(&(*file)->last_sampled_at, record->time, memory_order_relaxed);
	if (!(*file)->sampled_at) {
		(*file)->sampled_at = MAX(record->time, 1);
		(*file)->witnesses[WITNESS_THREAD] = record->tid;
		(*file)->witnesses[WITNESS_PROCESS] = record->pid;
		memcpy((*file)->witnesses + WITNESS_PARENT, process->elders,
		       sizeof(process->elders));
		tracker->config.identify(tracker->config.context, *file);
	}
	return *file;
}

/* The file is NULL where no mapping is known to have held the address at that time. It is
 * mapped_file_is_jit() for generated code. */
static struct location locate(struct tracker *tracker, struct process *process,
			      const struct record *record, enum cpu_mode mode, uint64_t address)
{
	struct region *region = NULL;

	if (mode == MODE_KERNEL) {
		if (tracker->config.kernel)
			region = kernel_map_find(tracker->config.kernel, address, record->time);
		if (!region)
			return (struct location){
				sampled(tracker, &tracker->kernel, process, record), address
			};
	} else if (mode == MODE_USER) {
		region = space_find(&process->space, address);
	}
	if (!region || record->time < region->valid_from)
		return (struct location){ 0 };
	if (mapped_file_is_jit(region->file))
		return (struct location){ sampled(tracker, process_jit(process), process, record),
					  address };
	return (struct location){ sampled(tracker, &region->file, process, record),
				  region_offset(region, address) };
}

static uint32_t callers_of(struct tracker *tracker, struct process *process,
			   const struct record *record)
{
	struct cursor chain = record->sample.chain;
	enum cpu_mode mode = MODE_OTHER;
	bool interrupted = true; /* the first address after a marker is no return address */
	bool is_leaf = true;
	size_t depth = 0;
	uint32_t caller = 0;

	while (cursor_left(&chain) && depth < DEEPEST_STACK) {
		uint64_t address = cursor_u64(&chain);

		if (address >= (uint64_t)PERF_CONTEXT_MAX) {
			mode = address == (uint64_t)PERF_CONTEXT_KERNEL ? MODE_KERNEL
			       : address == (uint64_t)PERF_CONTEXT_USER ? MODE_USER
									: MODE_OTHER;
			interrupted = true;
			continue;
		}
		if (!is_leaf || mode != record->sample.mode) {
			tracker->stack[depth] =
				locate(tracker, process, record, mode, address - !interrupted);
			/* Without a frame pointer, the kernel followed whatever the register held.
			 */
			if (!tracker->stack[depth].file)
				break;
			depth++;
		}
		is_leaf = interrupted = false;
	}
	while (depth--)
		caller = aggregator_frame(tracker->aggregator, caller, tracker->stack[depth].file,
					  tracker->stack[depth].offset);
	return caller;
}

static struct context_handle context_of(struct tracker *tracker, struct thread *thread,
					const struct record *record)
{
	const struct tracker_config *config = &tracker->config;
	const struct sample *sample = &record->sample;
	uint32_t cpu = config->separate_cpus ? sample->cpu + 1 : 0;

	if (thread->context_serial == tracker->aggregator->serial && thread->context_cpu == cpu &&
	    thread->context_cgroup == sample->cgroup && thread->context_event == sample->event)
		return thread->context;
	struct context_key key = {
		.event = sample->event,
		.app = thread->process->app ? thread->process->app : UNKNOWN_PATH,
		.comm = thread->comm,
		.cgroup = config->cgroup_path(config->context, sample->cgroup, record->pid),
		.pid = record->pid ? record->pid + 1 : 0, /* NO_PID becomes 0 too */
		.tid = config->separate_threads && record->tid ? record->tid + 1 : 0,
		.cpu = cpu,
	};

	thread->context = aggregator_context(tracker->aggregator, &key);
	thread->context_serial = tracker->aggregator->serial;
	thread->context_cpu = cpu;
	thread->context_cgroup = sample->cgroup;
	thread->context_event = sample->event;
	return thread->context;
}

static void ask_for_reading(struct tracker *tracker, struct process *process, int64_t now)
{
	if (now < process->next_reading || !process->pid || process->pid == NO_PID)
		return;
	process->next_reading = now + backoff(process->readings++);
	vec_add(&tracker->puzzling, process->pid);
}

static void count(struct tracker *tracker, struct thread *thread, const struct record *record)
{
	const struct sample *sample = &record->sample;
	struct process *process = thread->process;
	struct location leaf = locate(tracker, process, record, sample->mode, sample->ip);

	if ((!leaf.file && sample->mode == MODE_USER) || (!process->app && !process->awaits_app))
		ask_for_reading(tracker, process, record->time);
	if (!leaf.file)
		leaf = (struct location){ tracker->unknown, DB_NO_ADDRESS };
	uint32_t caller = sample->chain.len ? callers_of(tracker, process, record) : 0;

	aggregator_count(tracker->aggregator, context_of(tracker, thread, record), caller,
			 leaf.file, leaf.offset, sample, process->jit ? record->time : 0);
}

/* Counts the held samples of one process, or with NO_PID, of all. */
static void release_held(struct tracker *tracker, uint32_t pid)
{
	size_t kept = 0;

	vec_each(held, &tracker->held) {
		struct record *record = &held->record;

		if (pid != NO_PID && record->pid != pid) {
			tracker->held.at[kept++] = *held;
			continue;
		}
		record->sample.chain = cursor_of(&held->chain);
		count(tracker,
		      processes_need_thread(&tracker->all, record->pid, record->tid, record->time),
		      record);
		buf_release(&held->chain);
	}
	tracker->held.len = kept;
}

static void on_sample(struct tracker *tracker, const struct record *record)
{
	if (!record->pid && !tracker->config.pid_0_is_foreign)
		return;
	struct thread *thread = tracker->config.family_only
					? processes_find_thread(&tracker->all, record->pid,
								record->tid, record->time)
					: processes_need_thread(&tracker->all, record->pid,
								record->tid, record->time);

	if (!thread)
		return;
	if (thread->process->awaits_app && tracker->held.len < MOST_HELD) {
		struct held *held = vec_add(&tracker->held, { .record = *record });

		buf_put(&held->chain, record->sample.chain.data, record->sample.chain.len);
		return;
	}
	count(tracker, thread, record);
}

static void on_map(struct tracker *tracker, const struct record *record)
{
	struct thread *thread =
		processes_need_thread(&tracker->all, record->pid, record->tid, record->time);
	struct process *process = thread->process;
	struct mapped_file *file = mapped_file_new(record->text, &record->mapping);

	/* The kernel maps the executable before its interpreter. */
	if (process->awaits_app && file->kind == DB_IMAGE_ELF) {
		process->app = estrdup(file->path);
		process->awaits_app = false;
		thread->context_serial = 0;
		release_held(tracker, record->pid);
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
	if (record->kind == RECORD_FORK) /* a stranger has taken the pid */
		processes_forget(&tracker->all, record->pid);
	return false;
}

void tracker_feed(struct tracker *tracker, const struct record *record)
{
	struct processes *all = &tracker->all;

	if (record->kind == RECORD_SAMPLE) {
		on_sample(tracker, record);
		return;
	}
	if (tracker->config.kernel)
		kernel_map_feed(tracker->config.kernel, record);
	if (!concerns_us(tracker, record))
		return;
	if (record->kind == RECORD_EXEC || record->kind == RECORD_EXIT)
		release_held(tracker, record->pid);
	switch (record->kind) {
	case RECORD_MAP:
		on_map(tracker, record);
		break;
	case RECORD_COMM:
		thread_rename(processes_need_thread(all, record->pid, record->tid, record->time),
			      record->text);
		break;
	case RECORD_EXEC:
		processes_exec(all, record);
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
	if (record->time >= tracker->next_reaping) {
		processes_reap(all, record->time - AFTERLIFE);
		tracker->next_reaping = record->time + AFTERLIFE;
	}
}

void tracker_expect(struct tracker *tracker, uint32_t pid)
{
	tracker->expected = pid;
}

void tracker_adopt(struct tracker *tracker, const struct process_snapshot *snapshot)
{
	if (snapshot->pid == tracker->expected)
		tracker->expected = 0;
	processes_adopt(&tracker->all, snapshot);
	release_held(tracker, snapshot->pid);
}

void tracker_forget(struct tracker *tracker, uint32_t pid)
{
	release_held(tracker, pid);
	processes_forget(&tracker->all, pid);
}

void tracker_list_pids(const struct tracker *tracker, struct pids *out)
{
	intmap_each(slot, &tracker->all.by_pid)
		vec_add(out, (uint32_t)slot->key);
	if (tracker->expected)
		vec_add(out, tracker->expected);
}

void tracker_take_puzzling(struct tracker *tracker, struct pids *out)
{
	*out = tracker->puzzling;
	tracker->puzzling = (struct pids){ 0 };
}

void tracker_settle(struct tracker *tracker)
{
	release_held(tracker, NO_PID);
}

static void renew_space(struct space *space)
{
	vec_each(region, &space->regions) {
		if (region->file->sampled_at)
			renew(&region->file, 0);
	}
}

void tracker_renew_files(struct tracker *tracker)
{
	renew(&tracker->kernel, 0);
	if (tracker->config.kernel)
		kernel_map_forget(tracker->config.kernel);
	intmap_each(slot, &tracker->all.by_pid) {
		struct process *process = slot->value;

		renew_space(&process->space);
		mapped_file_unref(TAKE(process->jit));
	}
}
