/* Finds out how far the sampled thread's stack reaches, and which other stack has its callers. */
#pragma once

#include "events/bpf/stack/goroutine.h"

#define LARGEST_STACK (64 << 20)
#define SAFELY_MAIN (8 << 20) /* the kernel maps nothing else this close below the main stack */
#define STACK_SLOTS 4096

/* By tid: where the mapping that ends with the thread's own block begins. */
struct thread_stack {
	__u64 owner, start;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, STACK_SLOTS);
	__type(key, __u32);
	__type(value, struct thread_stack);
} thread_stacks SEC(".maps");

static long note_start(struct task_struct *task, struct vm_area_struct *mapping, __u64 *start)
{
	(void)task;
	*start = mapping->vm_start;
	return 0;
}

/* A coroutine's stack may lie anywhere below the thread's, with other memory in between. */
static __always_inline bool is_on_own_stack(struct task_struct *task, const struct mm_struct *mm,
					    __u64 sp)
{
	__u64 end = thread_pointer(task);
	__u32 slot = (__u32)task->pid % STACK_SLOTS;
	struct thread_stack *known = bpf_map_lookup_elem(&thread_stacks, &slot);
	__u64 owner = mix(mix(task->start_time, end), 1);
	__u64 start = 0;

	if (mm->start_stack - sp < SAFELY_MAIN)
		return true;
	if (!known || task->pid == task->tgid || end - sp > LARGEST_STACK)
		return false;
	if (known->owner != owner && bpf_find_vma(task, end - 1, note_start, &start, 0) == 0)
		*known = (struct thread_stack){ owner, start };
	return known->owner == owner && sp >= known->start;
}

/* Where the end of a stack is unknown, it is taken to be `guess` bytes away. */
static __noinline void find_extent(struct task_struct *task, const struct mm_struct *mm,
				   __u64 guess, struct stack_extent *out)
{
	__u64 sp = user_registers(task)->sp;
	__u64 in_use = stack_in_use(task, mm);

	*out = (struct stack_extent){ .sp = sp, .end = sp + in_use };
	if (sp - task->sas_ss_sp < task->sas_ss_size) {
		out->end = task->sas_ss_sp + task->sas_ss_size;
		out->ordinary.end = task->pid == task->tgid ? mm->start_stack : thread_pointer(task) ?: BELOW_SIGNAL;
		out->ordinary.start = out->ordinary.end - BELOW_SIGNAL;
	}
	/* Each of Go's threads has a stack for signals, and few others do. */
	if (task->sas_ss_size && find_goroutine(task, in_use < LARGEST_STACK, out))
		return;
	if (!out->ordinary.end && in_use > guess && !is_on_own_stack(task, mm, sp))
		out->end = sp + guess;
}
