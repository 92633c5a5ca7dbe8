/* The BPF programs that choose which context switches are sampled, and report when those threads
 * run again. See events/sampler/offcpu.h. Their plainest form reads no kernel structure, so it
 * needs no BTF. */
#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "events/record/payload.h"

#ifndef WITHOUT_BTF
#include "events/bpf/kernel/waiting.h"
#endif
#ifdef WITH_WALKER
#include "events/bpf/walker/walker.h"
#endif

#define MAX_THREADS 32768
#define LONGEST_ELAPSED (1 << 30)
#define LARGEST_FACTOR 65536
#define BURST 1000000 /* nanoseconds between switches, at most */
#define END_OF_BURST 10000000

struct thread {
	__u64 switched_at; /* when it last left its CPU */
	__u64 is_sampled;  /* that switch was sampled, and the thread has not run since */
	__u64 mean;	   /* the mean time between its switches */
	__u64 places; /* a bit for each hash of a place at which it has blocked in this burst */
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_THREADS);
	__type(key, __u64); /* the kernel's address for the thread */
	__type(value, struct thread);
} threads SEC(".maps");

/* The loader gives each map below one entry for each CPU. */

/* A thread that switches more often than its CPU's interval is sampled less. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, __u64);
} intervals SEC(".maps");

struct output {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
};

struct output samples SEC(".maps");
struct output reserve SEC(".maps");
struct output returns SEC(".maps");

static __always_inline void report(void *context, struct output *output, struct payload *payload)
{
	bpf_perf_event_output(context, output, BPF_F_CURRENT_CPU, &payload->tag, PAYLOAD_SIZE);
}

static __always_inline void report_with_frames(void *context, struct payload *payload)
{
#ifdef WITH_WALKER
	__u64 size = 0;
	struct payload *longer =
		walk_language(bpf_get_current_task_btf(), &(struct mapped){ 0 }, &size);

	if (longer) {
		*longer = *payload;
		bpf_perf_event_output(context, &samples, BPF_F_CURRENT_CPU, &longer->tag, size);
		return;
	}
#endif
	report(context, &samples, payload);
}

static __always_inline struct thread *find_or_add(__u64 task)
{
	struct thread *thread = bpf_map_lookup_elem(&threads, &task);
	const struct thread fresh = { 0 };

	if (thread)
		return thread;
	bpf_map_update_elem(&threads, &task, &fresh, BPF_ANY);
	return bpf_map_lookup_elem(&threads, &task);
}

#ifdef WITHOUT_BTF

static __always_inline __u32 kind_bits(void)
{
	return 0;
}

static __always_inline bool is_at_new_place(struct thread *thread)
{
	return !thread;
}

#else

static __always_inline __u32 kind_bits(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return task->mm ? (wait_kind_of(task) + 1) << KIND_IN_FACTOR : 0;
}

/* A burst of switches often ends in a long wait somewhere else, which must not be left to chance.
 */
static __always_inline bool is_at_new_place(struct thread *thread)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct pt_regs *registers = user_registers(task);
	__u64 before = thread->places;

	if (task->__state)
		thread->places |=
			1ULL << mix(mix(0, registers->sp), instruction_pointer(registers)) % 64;
	return thread->places != before;
}

#endif

/* Runs as a thread leaves its CPU. It writes the sample itself, to another event, because the
 * kernel would walk the stack for its own event before it asks the program. */
SEC("perf_event")
int everprof_off(void *context)
{
	__u64 task = bpf_get_current_task();
	__u32 cpu = bpf_get_smp_processor_id();
	struct thread *thread = find_or_add(task);
	const __u64 *interval = bpf_map_lookup_elem(&intervals, &cpu);

	if (!thread || !interval)
		return 0;
	__u64 now = bpf_ktime_get_ns();
	__u64 elapsed = now - thread->switched_at;

	thread->switched_at = now;
	thread->mean =
		(7 * thread->mean + (elapsed < LONGEST_ELAPSED ? elapsed : LONGEST_ELAPSED)) / 8;
	__u64 mean = thread->mean + 1;
	__u64 ratio = *interval / mean;
	__u64 factor = (ratio < LARGEST_FACTOR ? ratio : LARGEST_FACTOR) + 1;

	if (elapsed > END_OF_BURST)
		thread->places = 0;
	if (mean < BURST && is_at_new_place(thread))
		factor = 1;
	if (bpf_get_prandom_u32() % factor)
		return 0;
	struct payload payload = { .tag = PAYLOAD_OFF_CPU,
				   .task = task,
				   .off_cpu = { (__u32)factor | kind_bits(), (__u32)mean } };

	thread->is_sampled = 1;
	/* One of these two events is disabled. */
	report_with_frames(context, &payload);
	report(context, &reserve, &payload);
	/* Start timing the wait only now. The other switches that this sample stands for did not
	 * spend time on taking a sample. */
	thread->switched_at = bpf_ktime_get_ns();
	return 0;
}

/* Runs at every switch. The tracepoint's third argument is the thread that comes next. */
SEC("raw_tracepoint/sched_switch")
int everprof_on(struct bpf_raw_tracepoint_args *context)
{
	__u64 task = context->args[2];
	struct thread *thread = bpf_map_lookup_elem(&threads, &task);

	if (!thread || !thread->is_sampled)
		return 0;
	struct payload payload = { .tag = PAYLOAD_ON_CPU,
				   .task = task,
				   .since = thread->switched_at };

	thread->is_sampled = 0;
	report(context, &returns, &payload);
	return 0;
}

/* The kernel lets only GPL programs write to perf events. */
char program_license[] SEC("license") = "GPL";
