/* What a thread waits for while it is off its CPU. The BPF programs include this file too. */
#pragma once

enum wait_kind {
	WAIT_IDLE, /* for work, for input or for some time to pass */
	WAIT_GO,   /* a parked thread of Go's runtime, whose goroutines may wait for anything */
	WAIT_LOCK,
	WAIT_DISK,
	WAIT_CPU,    /* in a run queue, or held back by its cgroup's quota */
	WAIT_KERNEL, /* any other wait that a signal cannot interrupt */
	WAIT_KINDS
};

/* The kinds that hold up work, with a bit for each. */
#define WAITS_THAT_HURT (1U << WAIT_LOCK | 1U << WAIT_DISK | 1U << WAIT_CPU | 1U << WAIT_KERNEL)

/* As in --wait, and as the label of a stored context. */
static const char *const wait_kind_names[WAIT_KINDS] = { "idle", "go",	"lock",
							 "disk", "cpu", "kernel" };
