/* The BPF program that polls the threads. It runs once for each, in the daemon's own thread, and
 * may sleep. See events/waits/poll.h. */
#define POLLS_THREADS

#include "events/bpf/waits.h"
#include "events/bpf/kernel/waiting.h"
#include "events/bpf/stack/extent.h"

#ifdef WITH_WALKER
#include "events/bpf/walker/walker.h"
#endif

#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000
#define X86_REGISTER_WORDS 21
#define LONGEST_CHAIN 512	/* bytes */
#define LARGEST_PIECE 16384	/* of another stack */
#define GUESSED_STACK 32768	/* where its end is unknown */
#define NOTABLE_QUEUING 5000000 /* nanoseconds, below which a stack is not worth reading */
#define TRIES 3
#define MOST_TORN 4
#define LONGEST_LEAD 16
#define OFTEN 300000000 /* nanoseconds between the switches of a thread that counts as active */
#define UNREAD_FOR 5000000000LL /* nanoseconds, after which one of a crowd is parked unread */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop

enum cgroup_subsys_id {
	perf_event_cgrp_id
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct poll_area);
} area SEC(".maps");

struct thread {
	__u32 is_known, switches;
	__u32 read_in; /* the generation in which its present stack was read, or 0 */
	__s64 seen_at;
	__s64 changed_at;  /* when it was last found to have run, or 0 */
	__s64 queued;	   /* when its stack was last read in a run queue */
	__u64 usual_sp;	   /* at which it was mostly found idle */
	__u32 lead;	   /* how much more often there than elsewhere */
	__u32 idle_ration; /* of its last idle wait */
	__u32 torn;	   /* how often the stack of its present wait could not be copied */
};

/* These would not fit on the stack. Only one thread runs the program. */
static struct {
	struct stack_extent extent;
	struct sighting sighting;
} scratch;

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} threads SEC(".maps");

static __always_inline __u32 switches_of(const volatile struct task_struct *task)
{
	return (__u32)(task->nvcsw + task->nivcsw);
}

static __always_inline bool is_on_cpu(const volatile struct task_struct *task)
{
	return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

static __always_inline bool has_run_since(struct task_struct *task, __u32 switches)
{
	return is_on_cpu(task) || switches_of(task) != switches;
}

/* Returns the id in the daemon's namespace. The iterator visits only threads that have one. */
static __always_inline __u32 visible_id(const struct task_struct *task)
{
	__u32 level = bpf_get_current_task_btf()->thread_pid->level;

	if (!level)
		return (__u32)task->pid;
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	const struct upid *id = (const void *)__builtin_preserve_access_index(&pid->numbers[0]) +
				(__u64)level * bpf_core_type_size(struct upid);

	return (__u32)BPF_CORE_READ(id, nr);
}

/* Returns the id that a sample of perf would have, or 0. */
static __always_inline __u64 cgroup_of(const struct task_struct *task)
{
	const struct css_set *set = BPF_CORE_READ(task, cgroups);
	const struct cgroup_subsys_state *state = NULL;

	if (bpf_core_enum_value_exists(enum cgroup_subsys_id, perf_event_cgrp_id))
		bpf_probe_read_kernel(
			&state, sizeof(__u64),
			(const __u64 *)__builtin_preserve_access_index(&set->subsys[0]) +
				bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id));
	return BPF_CORE_READ(state, cgroup, kn, id);
}

static __always_inline void *end_of(struct poll_area *a)
{
	return a->bytes + at_most(a->used, LAST_OFFSET);
}

/* Appends memory of the thread, and returns its size; or 0 if it cannot be read. */
static __always_inline __u32 append_memory(struct poll_area *a, struct task_struct *task,
					   __u64 address, __u64 size)
{
	size = at_most(size & ~7ULL, LARGEST_WAITING_STACK);
	if (!read_task(task, end_of(a), address, size))
		return 0;
	a->used += size;
	return (__u32)size;
}

static __noinline void append_piece(struct poll_area *a, struct task_struct *task,
				    const struct stack_range *range)
{
	__u64 *head = end_of(a);

	if (range->start >= range->end)
		return;
	a->used += 2 * sizeof(*head);
	head[0] = range->start & ~7ULL;
	head[1] = append_memory(a, task, head[0], at_most(range->end - head[0], LARGEST_PIECE));
	if (!head[1])
		a->used -= 2 * sizeof(*head);
}

static __always_inline void append_place(struct poll_area *a, const struct goroutine_place *place)
{
	struct {
		__u64 address, size;
		struct goroutine_place place;
	} *piece = end_of(a);

	*piece = (__typeof__(*piece)){ GOROUTINE_PLACE, sizeof(*place), *place };
	a->used += sizeof(*piece);
}

/* For bpf_find_vma(). A stack that lies in a file may keep its reader waiting, and is left alone.
 */
static long note_end(struct task_struct *task, struct vm_area_struct *mapping, __u64 *end)
{
	(void)task;
	*end = mapping->vm_file ? 0 : mapping->vm_end;
	return 0;
}

/* Returns false if the stack cannot be read without waiting for the process. */
static __always_inline bool append_user_stack(struct poll_area *a, struct task_struct *task,
					      struct sighting *s, struct sighted_stack *stack)
{
	const struct mm_struct *mm = task->mm;
	struct stack_extent *extent = &scratch.extent;
	__u64 end = 0;

	/* This search gives up if the process is changing its mappings. */
	bpf_find_vma(task, user_registers(task)->sp, note_end, &end, 0);
	if (!mm || !end)
		return false;
	find_extent(task, mm, GUESSED_STACK, extent);
	__u64 size = (extent->end + 7 < end ? extent->end + 7 : end) - extent->sp;

	stack->copy_size =
		append_memory(a, task, extent->sp, size < a->most_stack ? size : a->most_stack);
	__u64 pieces = a->used;

	if (extent->has_place)
		append_place(a, &extent->place);
	append_piece(a, task, &extent->goroutine);
	append_piece(a, task, &extent->ordinary);
	stack->pieces_size = (__u32)(a->used - pieces);
	if (s->kind == WAIT_IDLE && extent->has_place && !extent->place.pc)
		s->kind = WAIT_GO;
	return stack->copy_size;
}

#ifdef WITH_WALKER
static __always_inline void append_language_frames(struct poll_area *a, struct task_struct *task,
						   const struct sighting *s,
						   struct sighted_stack *stack)
{
	static const struct mapped nowhere;
	__u64 size = 0;

	polled_ids = (__u64)task->tgid << 32 | (__u32)task->pid;
	const struct payload *payload = walk_language(task, &nowhere, &size);

	size = at_most(size - PAYLOAD_SIZE, LARGEST_WAITING_STACK);
	if (payload && !has_run_since(task, s->sleeps + s->preemptions) &&
	    bpf_probe_read_kernel(end_of(a), (__u32)size, payload + 1) == 0)
		a->used += stack->language_size = (__u32)size;
}
#endif

static __always_inline void note_clocks(struct task_struct *task, struct sighting *s)
{
	s->kind = (__u8)(is_on_cpu(task) ? NOT_WAITING : wait_kind_of(task));
	s->sleeps = (__u32)task->nvcsw;
	s->preemptions = (__u32)task->nivcsw;
	s->ran = (__s64)task->se.sum_exec_runtime;
	s->queued = (__s64)task->sched_info.run_delay;
	s->time = (__s64)bpf_ktime_get_ns();
}

static __always_inline bool may_read_memory(const struct poll_area *a, __u32 pid)
{
	for (int i = 0; i < MOST_SHUNNED; i++) {
		if (a->shunned[i] == pid)
			return false;
	}
	return a->most_stack;
}

struct attempt {
	struct poll_area *area;
	struct task_struct *task;
	struct sighting *sighting;
	struct sighted_stack *stack;
	__u64 start;
};

/* The thread is not stopped, so a copy holds only if it has not run meanwhile. A later try finds
 * the caches warm, and is quick enough for all but the shortest waits. */
static long try_to_copy(__u32 number, const struct attempt *t)
{
	struct sighting *s = t->sighting;
	struct sighting *now = &scratch.sighting;

	*now = *s;
	if (number)
		note_clocks(t->task, now);
	if (now->kind == NOT_WAITING || (now->kind == WAIT_CPU) != (s->kind == WAIT_CPU))
		return 0;
	*s = *now;
	t->area->used = t->start;
	bpf_probe_read_kernel(t->stack->registers,
			      8 * (is_x86() ? X86_REGISTER_WORDS : REGISTER_WORDS),
			      user_registers(t->task));
	if (may_read_memory(t->area, s->pid) && !append_user_stack(t->area, t->task, s, t->stack))
		return 1;
	if (!has_run_since(t->task, s->sleeps + s->preemptions))
		s->stack = STACK_READ;
	return s->stack == STACK_READ;
}

/* The process may have been changing its mappings, so a long wait gets a few more polls. */
static __always_inline void read_again(struct task_struct *task)
{
	struct thread *thread = bpf_task_storage_get(&threads, task, NULL, 0);

	if (thread && ++thread->torn < MOST_TORN)
		thread->read_in = 0;
}

static __noinline void append_stack(struct poll_area *a, struct task_struct *task,
				    struct sighting *s, struct sighted_stack *stack)
{
	struct attempt attempt = { a, task, s, stack, a->used + sizeof(*stack) };

	a->reading = s->pid;
	s->stack = STACK_TORN;
	stack->copy_size = stack->pieces_size = stack->chain_size = stack->language_size = 0;
	bpf_loop(TRIES, try_to_copy, &attempt, 0);
	if (s->stack == STACK_TORN) {
		stack->copy_size = stack->pieces_size = 0;
		a->used = attempt.start;
		read_again(task);
	}
	long chain = bpf_get_task_stack(task, end_of(a), LONGEST_CHAIN, 0);

	if (chain > 0 && !has_run_since(task, s->sleeps + s->preemptions))
		a->used += stack->chain_size = (__u32)chain;
}

/* A stack pointer says too little to name a wait, but enough to tell whose stack is worth reading.
 */
static __always_inline __u8 ration_of(struct task_struct *task, struct thread *thread,
				      const struct sighting *s)
{
	if (s->kind != WAIT_IDLE)
		return s->kind == WAIT_CPU ? RATION_QUEUED : RATION_HELD_UP;
	if (thread->is_known && s->sleeps + s->preemptions == thread->switches)
		return (__u8)thread->idle_ration;
	__u64 sp = user_registers(task)->sp;

	thread->idle_ration = sp == thread->usual_sp ? RATION_IDLE : RATION_UNUSUAL;
	if (!thread->lead)
		thread->usual_sp = sp;
	if (sp != thread->usual_sp)
		thread->lead--;
	else if (thread->lead < LONGEST_LEAD)
		thread->lead++;
	return (__u8)thread->idle_ration;
}

/* Compares the thread with its last sighting. Returns whether its stack is due to be read. */
static __always_inline bool update(struct poll_area *a, struct thread *thread, struct sighting *s)
{
	__u32 switches = s->sleeps + s->preemptions;
	bool is_new = !thread->is_known && s->born_at > a->started_at;
	bool has_run = is_new || s->kind == NOT_WAITING ||
		       (thread->is_known && switches != thread->switches);

	__u64 since = thread->is_known ? switches - thread->switches : 0;
	bool is_held_up = s->kind != WAIT_CPU && (WAITS_THAT_HURT >> s->kind & 1);

	s->is_active = is_held_up || (has_run && s->kind != WAIT_IDLE) ||
		       (since && (__s64)(since * OFTEN) > s->time - thread->seen_at);
	thread->seen_at = s->time;
	a->threads++;
	a->switches += (__u32)since;
	a->active += is_new || (has_run && s->kind != WAIT_IDLE);
	a->held_up += has_run && is_held_up;
	thread->is_known = true;
	thread->switches = switches;
	if (has_run) {
		thread->changed_at = s->time;
		thread->read_in = thread->torn = 0;
	}
	if (s->kind == WAIT_IDLE && !thread->read_in && a->one_in[s->ration % RATIONS] > 1 &&
	    s->time - thread->changed_at > UNREAD_FOR)
		thread->changed_at = 0;
	s->is_parked = s->kind == WAIT_IDLE &&
		       (!thread->changed_at || s->time - thread->changed_at > PARKED_AFTER);
	/* The poll itself takes some thread's CPU for a moment. */
	if (s->kind == WAIT_CPU && has_run && s->queued - thread->queued < NOTABLE_QUEUING)
		return false;
	return s->kind != NOT_WAITING && !s->is_parked && thread->read_in != a->generation;
}

static __always_inline bool takes_turn(struct poll_area *a, struct sighting *s)
{
	__u64 ration = at_most(s->ration, RATIONS - 1);

	s->look_interval = a->interval * a->one_in[ration];
	a->due[ration]++;
	if (!a->left[ration] || bpf_get_prandom_u32() % (a->one_in[ration] ?: 1))
		return false;
	a->left[ration]--;
	return true;
}

/* Appends a sighting, unless the thread is of no interest. Returns whether to add its stack. */
static __noinline bool sight(struct poll_area *a, struct task_struct *task, struct sighting *s)
{
	__u64 cgroup = cgroup_of(task);

	if (a->only_cgroup && cgroup != a->only_cgroup)
		return false;
	*s = (struct sighting){ .pid = visible_id(task->group_leader),
				.tid = visible_id(task),
				.born_at = (__s64)task->start_time,
				.cgroup = cgroup,
				.look_interval = a->interval };
	struct thread *thread = s->pid == a->own_pid
					? NULL
					: bpf_task_storage_get(&threads, task, NULL,
							       BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!thread)
		return false;
	a->used += sizeof(*s);
	note_clocks(task, s);
	s->ration = ration_of(task, thread, s);
	if (!update(a, thread, s) || !takes_turn(a, s))
		return false;
	thread->read_in = a->generation;
	thread->queued = s->kind == WAIT_CPU ? s->queued : thread->queued;
	return true;
}

/* All calls must fit in 512 bytes of stack, of which a walk needs most. So this does little itself.
 */
SEC("iter.s/task")
int everprof_poll(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	__u32 first = 0;
	struct poll_area *a = bpf_map_lookup_elem(&area, &first);

	if (!task || !a || task->flags & (PF_KTHREAD | PF_EXITING))
		return 0;
	struct sighting *s = end_of(a);
	__u64 start = a->used;

	if (sight(a, task, s)) {
		struct sighted_stack *stack = end_of(a);

		append_stack(a, task, s, stack);
#ifdef WITH_WALKER
		if (stack->copy_size)
			append_language_frames(a, task, s, stack);
#endif
		a->reading = 0;
	}
	s->size = (__u32)(a->used - start);
	if (a->used >= PAUSE_AT) /* the caller reads one byte at a time */
		bpf_seq_write(context->meta->seq, &first, 1);
	return 0;
}

/* The kernel lets only GPL programs read its structures. */
char program_license[] SEC("license") = "GPL";
