#include "daemon/proc/processes.h"

/* Below this, programs are linked to fixed addresses, which many of them share. Above it, addresses
 * are random, so a sample that falls in a mapping all but proves that the mapping was there. */
#define FIXED_ADDRESSES (UINT64_C(1) << 32)

void thread_rename(struct thread *thread, const char *comm)
{
	*(char *)mempcpy(thread->comm, comm, strnlen(comm, COMM_SIZE - 1)) = 0;
	thread->context_serial = 0;
	struct process *process = thread->process;

	process->names_differ =
		process->threads > 1 &&
		(process->names_differ || (*comm && !streq(process->comm, thread->comm)));
	if (*comm)
		memcpy(process->comm, thread->comm, COMM_SIZE);
}

void thread_revive(struct thread *thread)
{
	thread->process->running += thread->ended_at != 0;
	thread->ended_at = 0;
}

void process_map_data(struct process *process, const struct mapping *mapping)
{
	const struct region *next = address_space_next(&process->shared, mapping->start);

	/* A private mapping matters only where it takes the place of a shared one. */
	if (mapping->is_shared || (next && next->start < mapping->end))
		address_space_map(
			&process->shared,
			(struct region){ mapping->start, mapping->end, 0,
					 mapped_file_of_kind(DB_IMAGE_UNKNOWN, "", "", mapping) });
}

static void detach_snapshot(struct process *process)
{
	if (process->snapshot)
		TAKE(process->snapshot)->snapshot = NULL;
}

struct mapped_file **process_jit(struct process *process)
{
	if (process->jit)
		return &process->jit;
	process->jit = mapped_file_new(JIT_PATH, &(struct mapping){ 0 });
	process->jit->dump = process->dump ? mapped_file_ref(process->dump) : NULL;
	process->jit->born_at = process->born_at;
	if (process->snapshot && !process->snapshot->jit)
		process->snapshot->jit = mapped_file_ref(process->jit);
	return &process->jit;
}

void process_renew_dump(struct process *process)
{
	struct mapped_file *old = process->dump;

	detach_snapshot(process);
	process->dump = mapped_file_renew(old);
	process->dump->attempts = old->attempts + 1;
	mapped_file_unref(old);
}

static void note_dump(struct process *process, struct mapped_file *file)
{
	if (!mapped_file_is_dump(file) ||
	    (process->dump && process->dump->mapping.inode == file->mapping.inode))
		return;
	mapped_file_unref(TAKE(process->jit));
	mapped_file_unref(process->dump);
	process->dump = mapped_file_ref(file);
}

void process_map(struct process *process, struct mapped_file *file)
{
	struct region whole = { file->mapping.start, file->mapping.end, 0, file };
	VEC(struct mapped_file *) copies = { 0 };

	/* Loaders copy code into anonymous memory or another file, to give it huge pages. */
	for (const struct region *old = address_space_next(&process->space, whole.start);
	     (file->kind == DB_IMAGE_JIT || file->kind == DB_IMAGE_ELF) && old &&
	     old->start < whole.end;
	     old = address_space_next(&process->space, old->end)) {
		const struct mapped_file *original =
			old->file->kind == DB_IMAGE_JIT && !mapped_file_is_jit(old->file)
				? old->file->original
				: old->file;

		if (original->kind == DB_IMAGE_ELF &&
		    (file->kind == DB_IMAGE_JIT || original->mapping.inode != file->mapping.inode))
			vec_add(&copies, mapped_file_in_place_of(file, original,
								 MAX(old->start, whole.start),
								 MIN(old->end, whole.end)));
	}
	detach_snapshot(process);
	note_dump(process, file);
	address_space_map(&process->space, whole);
	vec_each(copy, &copies)
		address_space_map(&process->space,
				  (struct region){ (*copy)->original->mapping.start,
						   (*copy)->original->mapping.end, 0, *copy });
	vec_release(&copies);
}

static void release_memory(struct process *process, int64_t now)
{
	detach_snapshot(process);
	if (process->jit && !process->snapshot_refs)
		process->jit->ended_at = now;
	mapped_file_unref(TAKE(process->jit));
	mapped_file_unref(TAKE(process->dump));
	address_space_release(&process->space);
	address_space_release(&process->shared);
}

void process_note_first_sample(const struct process *process, const struct record *record,
			       struct mapped_file *file)
{
	file->sampled_at = MAX(record->time, 1);
	file->candidate_pids[CANDIDATE_THREAD] = record->tid;
	file->candidate_pids[CANDIDATE_PROCESS] = record->pid;
	memcpy(file->candidate_pids + CANDIDATE_PARENT, process->ancestors,
	       sizeof(process->ancestors));
}

void process_drop_mappings(struct process *process)
{
	process->lacks_mappings = true;
	detach_snapshot(process);
	address_space_release(&process->space);
	address_space_release(&process->shared);
}

struct process *process_snapshot(struct process *process)
{
	if (process->snapshot_refs) { /* it is a snapshot itself */
		process->snapshot_refs++;
		return process;
	}
	if (!process->snapshot) {
		struct process *copy = process->snapshot = ecalloc(1, sizeof(*copy));

		*copy = (struct process){ .pid = process->pid,
					  .born_at = process->born_at,
					  .snapshot = process };
		memcpy(copy->ancestors, process->ancestors, sizeof(copy->ancestors));
		address_space_copy(&copy->space, &process->space);
		copy->jit = process->jit ? mapped_file_ref(process->jit) : NULL;
		copy->dump = process->dump ? mapped_file_ref(process->dump) : NULL;
	}
	process->snapshot->snapshot_refs++;
	return process->snapshot;
}

void process_snapshot_release(struct process *copy)
{
	if (copy->snapshot_refs > 1) {
		copy->snapshot_refs--;
		return;
	}
	release_memory(copy, 0);
	free(copy);
}

static void free_thread(struct processes *all, struct thread *thread)
{
	struct process *process = thread->process;

	process->running -= !thread->ended_at;
	free(thread);
	if (--process->threads)
		return;
	if (process->replaced)
		all->replaced--;
	else
		intmap_remove(&all->by_pid, process->pid);
	release_memory(process, 0);
	free(process->app);
	free(process);
}

static struct thread *add_thread(struct processes *all, struct process *process, uint32_t tid,
				 const char *comm, int64_t ended_at)
{
	struct thread *thread = ecalloc(1, sizeof(*thread));

	*thread = (struct thread){ .process = process, .tid = tid, .ended_at = ended_at };
	process->threads++;
	thread_rename(thread, comm);
	process->running += !ended_at;
	struct thread *old = intmap_put(&all->by_tid, tid, thread);

	if (old)
		free_thread(all, old);
	return thread;
}

void processes_forget(struct processes *all, uint32_t pid)
{
	struct process *old = intmap_remove(&all->by_pid, pid);

	if (old) {
		old->replaced = true;
		all->replaced++;
		release_memory(old, 0);
	}
}

/* The caller gives it a thread at once. */
static struct process *add_process(struct processes *all, uint32_t pid, const char *app)
{
	struct process *process = ecalloc(1, sizeof(*process));

	process->pid = pid;
	process->app = app ? estrdup(app) : NULL;
	processes_forget(all, pid);
	intmap_put(&all->by_pid, pid, process);
	return process;
}

struct thread *processes_find_thread(struct processes *all, uint32_t pid, uint32_t tid, int64_t now)
{
	struct thread *thread = intmap_get(&all->by_tid, tid);

	if (thread && thread->process->pid == pid && !thread->process->replaced) {
		if (thread->ended_at)
			thread->ended_at = MAX(thread->ended_at, now);
		return thread;
	}
	struct process *process = intmap_get(&all->by_pid, pid);

	char comm[COMM_SIZE] = "";

	/* This is usually a thread that was just reaped, and has no tid any more. */
	if (process && !process->names_differ)
		memcpy(comm, process->comm, COMM_SIZE);
	return process ? add_thread(all, process, tid, comm, MAX(now, 1)) : NULL;
}

struct thread *processes_need_thread(struct processes *all, uint32_t pid, uint32_t tid, int64_t now)
{
	struct thread *thread = processes_find_thread(all, pid, tid, now);

	return thread ? thread : add_thread(all, add_process(all, pid, NULL), tid, "", MAX(now, 1));
}

void processes_fork(struct processes *all, const struct record *record)
{
	const struct thread *parent =
		processes_need_thread(all, record->parent.pid, record->parent.tid, record->time);
	struct process *process = parent->process;

	if (record->pid != record->parent.pid) {
		process = add_process(all, record->pid, process->app);
		address_space_copy(&process->space, &parent->process->space);
		address_space_copy(&process->shared, &parent->process->shared);
		memcpy(process->first_name, parent->process->first_name, COMM_SIZE);
		process->lacks_mappings = parent->process->lacks_mappings;
		process->dump =
			parent->process->dump ? mapped_file_ref(parent->process->dump) : NULL;
		process->born_at = record->time;
		process->ancestors[0] = record->parent.pid;
		memcpy(process->ancestors + 1, parent->process->ancestors,
		       sizeof(process->ancestors) - sizeof(*process->ancestors));
	}
	add_thread(all, process, record->tid, parent->comm, 0);
}

/* Call when a process continues under a new entry, as after exec. */
static void inherit_origin(struct process *process, const struct process *old)
{
	process->born_at = old->born_at;
	memcpy(process->ancestors, old->ancestors, sizeof(process->ancestors));
}

void processes_exec(struct processes *all, const struct record *record)
{
	const struct process *old = intmap_get(&all->by_pid, record->pid);
	struct process *process = add_process(all, record->pid, NULL);

	if (old)
		inherit_origin(process, old);
	process->awaits_app = true;
	memcpy(process->first_name, add_thread(all, process, record->tid, record->text, 0)->comm,
	       COMM_SIZE);
}

void processes_note_own_child(struct processes *all, const struct record *record)
{
	struct process *process = intmap_get(&all->by_pid, record->pid);

	process->born_at = record->time;
	process->ancestors[0] = (uint32_t)getpid();
}

void processes_exit(struct processes *all, const struct record *record)
{
	struct thread *thread = processes_find_thread(all, record->pid, record->tid, record->time);

	if (!thread || thread->ended_at)
		return;
	thread->ended_at = MAX(record->time, 1);
	if (!--thread->process->running)
		release_memory(thread->process, record->time);
}

/* /proc shows only the present. Where a mapping differs from what we knew, it is not known when it
 * changed. */
static struct region adopt_region(const struct address_space *old, struct mapped_file *file,
				  int64_t now)
{
	const struct mapping *mapping = &file->mapping;
	const struct region *known = address_space_next(old, mapping->start);
	struct region region = { mapping->start, mapping->end, now, file };

	if (!known || known->start >= mapping->end) {
		if (mapping->start >= FIXED_ADDRESSES)
			region.valid_from = 0;
	} else if (known->file->kind == file->kind &&
		   (!known->file->original ||
		    (known->start <= mapping->start && known->end >= mapping->end)) &&
		   known->file->mapping.inode == mapping->inode &&
		   known->file->mapping.device == mapping->device &&
		   region_offset(known, mapping->start) == mapping->offset) {
		region.valid_from = known->valid_from;
		region.file = known->file;
	}
	mapped_file_ref(region.file);
	return region;
}

void processes_adopt(struct processes *all, const struct procfs_process *seen)
{
	struct process unknown = { .ancestors = { seen->parent } };
	struct process *old = intmap_get(&all->by_pid, seen->pid);
	struct address_space space = { 0 };

	if (!old)
		old = &unknown;
	vec_each(file, &seen->files)
		address_space_map(&space, adopt_region(&old->space, *file, seen->time));
	bool is_same = old->app && seen->app && streq(old->app, seen->app);
	struct mapped_file *jit = is_same ? TAKE(old->jit) : NULL;
	struct mapped_file *dump = is_same ? TAKE(old->dump) : NULL;
	struct address_space shared = { 0 };

	if (is_same)
		address_space_copy(&shared, &old->shared);
	struct process *process = add_process(all, seen->pid, seen->app);

	inherit_origin(process, is_same ? old : &unknown);
	if (is_same || seen->threads.len)
		memcpy(process->first_name, is_same ? old->first_name : seen->threads.at->comm,
		       COMM_SIZE);
	process->jit = jit;
	process->dump = dump;
	vec_each(file, &seen->files)
		note_dump(process, *file);
	process->space = space;
	process->shared = shared;
	process->next_rescan = old->next_rescan;
	process->rescans = old->rescans;
	process->sampled_at = old->sampled_at;
	vec_each(thread, &seen->threads)
		add_thread(all, process, thread->tid, thread->comm, 0);
}

static int by_most_mappings(const void *left, const void *right)
{
	const struct process *a = *(struct process *const *)left;
	const struct process *b = *(struct process *const *)right;

	return COMPARE(b->space.count + b->shared.count, a->space.count + a->shared.count);
}

void processes_drop_mappings(struct processes *all, size_t goal, int64_t idle_since)
{
	VEC(struct process *) sorted = { 0 };

	intmap_each(slot, &all->by_pid)
		vec_add(&sorted, slot->value);
	vec_sort(&sorted, by_most_mappings);
	for (size_t i = 0; i < 2 * sorted.len && address_spaces_memory() > goal; i++) {
		struct process *process = sorted.at[i < sorted.len ? i : i - sorted.len];

		if (i < sorted.len && process->sampled_at && process->sampled_at >= idle_since)
			continue; /* until the second round */
		if (process->space.count)
			process_drop_mappings(process);
	}
	vec_release(&sorted);
}

size_t processes_memory(const struct processes *all)
{
	/* Half as much again is for paths, and for the slots of the maps. */
	return (all->by_pid.len * sizeof(struct process) +
		all->by_tid.len * sizeof(struct thread)) *
	       3 / 2;
}

struct reaping {
	struct processes *all;
	int64_t cutoff;
};

static bool reap_one(void *value, void *context)
{
	struct thread *thread = value;
	const struct reaping *reaping = context;
	bool gone = (reaping->all->replaced && thread->process->replaced) ||
		    reaping->cutoff == INT64_MAX ||
		    (thread->ended_at && thread->ended_at < reaping->cutoff);

	if (gone)
		free_thread(reaping->all, thread);
	return gone;
}

void processes_reap(struct processes *all, int64_t cutoff)
{
	intmap_sweep(&all->by_tid, reap_one, &(struct reaping){ all, cutoff });
}

void processes_release(struct processes *all)
{
	processes_reap(all, INT64_MAX);
	intmap_release(&all->by_tid);
	intmap_release(&all->by_pid);
}
