/* Reads /proc/PID/stat. */
#pragma once

#include "libbase/util.h"

struct task_stat {
	char state;
	uint32_t parent, threads;
	uint64_t flags;
	uint64_t ticks;	  /* CPU time, including that of reaped children */
	uint64_t started; /* in ticks since the boot */
	uint64_t stack;	  /* where its main stack begins; a fork keeps its parent's */
};

/* With `sums_threads`, `ticks` covers all threads, which is slower the more threads there are.
 * Otherwise it covers only the main thread. */
bool task_stat_read(uint32_t pid, bool sums_threads, struct task_stat *out);
