/* Finds the stacks of a thread of Go. The runtime's structures point at each other, and that is how
 * they are recognised, whatever the version. */
#pragma once

#include "events/bpf/kernel/user.h"
#include "events/record/payload.h"

/* Where a thread's structure may have its current goroutine, in words. */
#define FIRST_CURRENT 20
#define CURRENTS 8
#define LARGEST_THREAD 1024
#define ARM64_GO_SLOT 16

struct stack_extent {
	__u64 sp, end;
	__u64 other_start, other_end; /* of the stack with the further callers, or 0 */
	bool has_place;		      /* Go's runtime is at work on the thread's own stack */
	struct goroutine_place goroutine;
};

/* The first members of the runtime's `g`. */
struct goroutine {
	__u64 low, high, unused[4], thread;
	__u64 sp, pc, self, context, links[2]; /* where it stopped; Go 1.25 moved the link */
};

static __always_inline bool read_goroutine(__u64 address, struct goroutine *out)
{
	return address >= LOWEST_ADDRESS && read_user(out, address, sizeof(*out)) &&
	       out->thread >= LOWEST_ADDRESS && out->low < out->high;
}

/* Notes the stack of the goroutine for which the thread's own stack is working. */
static __always_inline void find_current(__u64 thread, __u64 system, struct goroutine *g,
					 struct stack_extent *out)
{
	out->has_place = true;
	for (__u64 word = FIRST_CURRENT; word < FIRST_CURRENT + CURRENTS; word++) {
		__u64 address = read_word(thread + 8 * word);

		if (address == system || !read_goroutine(address, g) || g->thread != thread)
			continue;
		out->has_place = g->sp >= g->low && g->sp < g->high; /* else it is being moved */
		if (!out->has_place)
			return;
		out->other_start = g->sp - 16; /* with the frame record that may lie below */
		out->other_end = g->high;
		out->goroutine =
			(struct goroutine_place){ g->pc, g->sp, g->links[0] ?: g->links[1] };
		return;
	}
}

/* Returns whether it has set the end of the stack. `has_end` says that the C library's is near. */
static __always_inline bool find_goroutine(struct task_struct *task, bool has_end,
					   struct stack_extent *out)
{
	const struct pt_regs *registers = user_registers(task);
	__u64 slot = thread_pointer(task) + (is_x86() ? -8ULL : ARM64_GO_SLOT);
	struct goroutine g;

	if (!read_goroutine(read_word(slot), &g) &&
	    !read_goroutine(is_x86() ? registers->r14 : registers->regs[28], &g))
		return false;
	__u64 thread = g.thread;
	__u64 system = read_word(thread);
	__u64 end = g.high;
	bool is_on_it = out->sp >= g.low && out->sp < g.high;

	if (!read_goroutine(system, &g) || g.thread != thread)
		return false;
	if (out->sp >= g.low && out->sp < g.high) {
		end = g.high;
		is_on_it = !has_end || slot - thread < LARGEST_THREAD; /* else C made the thread */
		find_current(thread, system, &g, out);
	}
	if (is_on_it)
		out->end = end;
	return is_on_it;
}
