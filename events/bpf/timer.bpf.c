/* The BPF program that takes a timer's samples. See events/sampler/timer.h. */
#include "events/bpf/timer.h"
#include "events/bpf/kernel/mapped.h"
#include "events/bpf/stack/pieces.h"

#ifdef WITH_WALKER
#include "events/bpf/walker/walker.h"
#endif

#define MILLISECOND 1000000ULL
#define PROCESS_SLOTS 2048
#define MAX_FILES 4096
#define SPILLED_FRAMES 16
#define BESIDE_COPY 512 /* about the size of a sample without its stack copy */
/* A process that has mapped no code for this long will hardly let go of its files at once. */
#define SETTLED_AFTER (2000 * MILLISECOND)
#define FAMILIAR_FOR (60000 * MILLISECOND)

/* The loader sets its size. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct timer_cpu);
} cpus SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 4096);
} wakeups SEC(".maps");

struct process {
	__u64 mappings; /* a hash that changes when the process maps code */
	__u64 changed_at;
};

/* By pid. Two processes that share a slot only seem to change more often. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, PROCESS_SLOTS);
	__type(key, __u32);
	__type(value, struct process);
} processes SEC(".maps");

/* When each version of a file was last sampled, by its hash. Small keys are seconds of uptime. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_FILES);
	__type(key, __u64);
	__type(value, __u64);
} files SEC(".maps");

static __always_inline void wake_sampler(void)
{
	__u64 nothing = 0;

	bpf_ringbuf_output(&wakeups, &nothing, sizeof(nothing), BPF_RB_FORCE_WAKEUP);
}

static __always_inline void note_code(struct timer_cpu *cpu, __u64 key, __u64 now)
{
	__u64 *sampled_at = bpf_map_lookup_elem(&files, &key);
	bool is_new = !sampled_at || (__s64)(now - *sampled_at) > (__s64)FAMILIAR_FOR;

	if (sampled_at)
		*sampled_at = now;
	else
		bpf_map_update_elem(&files, &key, &now, BPF_ANY);
	if (is_new)
		cpu->new_file_at = now;
	if (is_new && cpu->wakes_for_files)
		wake_sampler();
}

/* A short program's files may be deleted as soon as it ends, so the sampler must hear of them.
 * Returns whether the process may be such a one. */
static __noinline bool look_for_new_files(struct timer_cpu *cpu, struct task_struct *task,
					  const struct mm_struct *mm, struct mapped *sampled)
{
	__u32 slot = (__u32)task->tgid % PROCESS_SLOTS;
	struct process *process = bpf_map_lookup_elem(&processes, &slot);
	__u64 mappings = mix(mix((__u64)task->tgid, mm->start_stack), mm->exec_vm);
	__u64 address = instruction_pointer(user_registers(task));
	__u64 now = bpf_ktime_get_ns();
	const struct file *program = mm->exe_file;

	if (!process || !program)
		return false;
	bool has_mapped = process->mappings != mappings;
	bool is_outside = address < mm->start_code || address >= mm->end_code;

	if (has_mapped)
		*process = (struct process){ mappings, now };
	if ((__s64)(now - process->changed_at) > (__s64)SETTLED_AFTER)
		return false;
	/* A sample in the loader does not lead the daemon to the program. So the program is new
	 * once while it is being mapped, once in other code after that, and once in its own code.
	 */
	note_code(cpu, key_of_file(program) + (is_outside ? 1U + has_mapped : 0), now);
	if (is_outside)
		bpf_find_vma(task, address, describe_mapping, sampled, 0);
	if (sampled->code_key)
		note_code(cpu, sampled->code_key, now);
	return true;
}

/* Returns how many bytes of the stack the kernel should copy, after sending the rest. */
static __always_inline __u64 prepare_stack(void *context, struct timer_cpu *cpu, __u32 outputs_at,
					   struct task_struct *task, const struct mm_struct *mm)
{
	__u32 first = 0;
	struct piece_sender *sender = bpf_map_lookup_elem(&senders, &first);
	__u64 room = cpu->written < cpu->pieces_until ? cpu->pieces_until - cpu->written : 0;

	if (!sender || !cpu->most_stack)
		return stack_in_use(task, mm);
	find_extent(task, mm, cpu->full_copy, &sender->extent);
	sender->output = outputs_at + OUTPUT_OF_PIECES;
	__u64 size = send_pieces(context, sender, cpu->full_copy,
				 room < cpu->most_stack ? room : cpu->most_stack);

	cpu->written += sender->sent;
	return size;
}

#ifdef WITH_WALKER
/* Cuts the language frames after the innermost few, and returns the payload's new size. */
static __always_inline __u64 keep_innermost(struct payload *payload, __u64 size)
{
	struct language_stack *stack = (void *)(payload + 1);
	struct language_frame *last = (struct language_frame *)(stack + 1) + SPILLED_FRAMES - 1;
	__u64 most = PAYLOAD_SIZE + sizeof(*stack) + SPILLED_FRAMES * sizeof(*last);

	if (size <= most)
		return size;
	stack->is_cut = true;
	last->run = last->run ?: RUN_ENDS;
	return most;
}
#endif

/* Returns how many bytes of payload it wrote. If the ring is full, it writes the sample to `spill`,
 * without its stack copy, and returns a negative number. */
static __always_inline long take_sample(void *context, __u32 output, __u32 spill,
					struct task_struct *task, const struct mapped *sampled,
					bool may_read_memory)
{
	struct payload plain = { .tag = PAYLOAD_TIMER };

	plain.below = may_read_memory ? read_word(user_registers(task)->sp - 8) : 0;
	(void)sampled;
#ifdef WITH_WALKER
	__u64 size = 0;
	struct payload *payload = walk_language(task, sampled, &size);

	if (payload) {
		payload->tag = PAYLOAD_TIMER;
		payload->below = plain.below;
		if (bpf_perf_event_output(context, &outputs, output, &payload->tag, size) == 0)
			return (long)size;
		bpf_perf_event_output(context, &outputs, spill, &payload->tag,
				      keep_innermost(payload, size));
		return -1;
	}
#endif
	if (bpf_perf_event_output(context, &outputs, output, &plain.tag, PAYLOAD_SIZE) == 0)
		return 0;
	plain.tag = PAYLOAD_NONE;
	bpf_perf_event_output(context, &outputs, spill, &plain.tag, sizeof(plain.tag));
	return -1;
}

#ifdef WITH_WALKER
/* The daemon can have a missing page mapped for later samples, once it has heard of it. */
static __noinline void wake_once_a_second(void)
{
	__u64 now = bpf_ktime_get_ns();
	__u64 second = now / (1000 * MILLISECOND);

	if (!bpf_map_lookup_elem(&files, &second) &&
	    bpf_map_update_elem(&files, &second, &now, BPF_NOEXIST) == 0)
		wake_sampler();
}
#endif

SEC("perf_event")
int everprof_timer(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct mm_struct *mm = task->mm;
	__u32 number = bpf_get_smp_processor_id();
	struct timer_cpu *cpu = bpf_map_lookup_elem(&cpus, &number);
	__u32 size = 0;

	if (!cpu)
		return 0;
	cpu->runs++;
	if (!task->tgid && cpu->skips_idle)
		return 0;
	__u64 written = cpu->written;
	__u32 outputs_at = number * OUTPUTS_PER_CPU;
	__u64 needed = mm ? prepare_stack(context, cpu, outputs_at, task, mm) : 0;
	struct mapped sampled = { 0 };
	bool is_young = mm && look_for_new_files(cpu, task, mm, &sampled);

	while (size < COPY_SIZES - 1 && copy_size(cpu->full_copy, size) < needed)
		size++;
	long payload = take_sample(context, outputs_at + size, outputs_at + OUTPUT_WITHOUT_COPY,
				   task, &sampled, mm && cpu->most_stack);

#ifdef WITH_WALKER
	if (is_young && payload > 0)
		note_code(cpu, key_of_script(), bpf_ktime_get_ns());
	if (payload > 0 && cpu->wakes_for_files && missed_a_page())
		wake_once_a_second();
#endif
	(void)is_young;
	if (payload >= 0)
		cpu->written +=
			BESIDE_COPY + (__u64)payload + (mm ? copy_size(cpu->full_copy, size) : 0);
	if (cpu->written - written > cpu->largest)
		cpu->largest = (__u32)(cpu->written - written);
	if (cpu->written >= cpu->wake_at) {
		cpu->wake_at = ~0ULL;
		wake_sampler();
	}
	return 0;
}

/* The kernel lets only GPL programs write to perf events. */
char program_license[] SEC("license") = "GPL";
