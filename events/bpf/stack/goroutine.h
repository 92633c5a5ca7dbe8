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
#define BELOW_SIGNAL (64 << 10) /* how much is sent of a stack that a signal has interrupted */

struct stack_range {
	__u64 start, end;
};

struct stack_extent {
	__u64 sp, end;
	/* The stacks with further callers: a goroutine's, and the thread's below a signal handler.
	 */
	struct stack_range goroutine, ordinary;
	bool has_place; /* Go's runtime may be at work on the thread's own stack */
	struct goroutine_place place;
};

/* The first members of the runtime's `g`. */
struct goroutine {
	__u64 low, high, unused[4], thread;
	__u64 sp, pc, self, context, links[2]; /* where it stopped; Go 1.25 moved the link */
};

static __always_inline __u64 word_of(struct task_struct *task, __u64 address)
{
	__u64 word;

	read_task(task, &word, address, sizeof(word));
	return word;
}

static __always_inline bool read_goroutine(struct task_struct *task, __u64 address,
					   struct goroutine *out)
{
	return address >= LOWEST_ADDRESS && read_task(task, out, address, sizeof(*out)) &&
	       out->thread >= LOWEST_ADDRESS && out->low < out->high;
}

/* Notes the thread's current goroutine, which is stopped unless a signal has interrupted it. */
static __always_inline void find_current(struct task_struct *task, __u64 thread, __u64 system,
					 struct goroutine *g, struct stack_extent *out)
{
	out->has_place = true;
	for (__u64 word = FIRST_CURRENT; word < FIRST_CURRENT + CURRENTS; word++) {
		__u64 address = word_of(task, thread + 8 * word);

		if (address == system || !read_goroutine(task, address, g) || g->thread != thread)
			continue;
		out->has_place =
			g->sp >= g->low && g->sp < g->high; /* else it runs, or is being moved */
		/* A frame record may lie just below the stack pointer. */
		if (out->ordinary.end)
			out->goroutine = (struct stack_range){ g->high - g->low < BELOW_SIGNAL
								       ? g->low
								       : g->high - BELOW_SIGNAL,
							       g->high };
		else if (out->has_place)
			out->goroutine = (struct stack_range){ g->sp - 16, g->high };
		out->place = (struct goroutine_place){ g->pc, g->sp, g->links[0] ?: g->links[1] };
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

	if (!read_goroutine(task, word_of(task, slot), &g) &&
	    !read_goroutine(task, is_x86() ? registers->r14 : registers->regs[28], &g))
		return false;
	__u64 thread = g.thread;
	__u64 system = word_of(task, thread);
	__u64 end = g.high;
	bool is_on_it = out->sp >= g.low && out->sp < g.high;

	if (!read_goroutine(task, system, &g) || g.thread != thread)
		return false;
	bool is_made_by_go = !thread_pointer(task) || slot - thread < LARGEST_THREAD;
	bool is_on_system = out->sp >= g.low && out->sp < g.high;

	if (out->ordinary.end && is_made_by_go)
		out->ordinary = (struct stack_range){ g.low, g.high };
	if (is_on_system) {
		end = g.high;
		is_on_it = !has_end || is_made_by_go;
	}
	if (is_on_system || out->ordinary.end)
		find_current(task, thread, system, &g, out);
	if (is_on_it)
		out->end = end;
	return is_on_it;
}
