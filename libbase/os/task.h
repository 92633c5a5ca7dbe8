/* What /proc/PID/stat says of a process. */
#pragma once

#include "libbase/util.h"

struct task_stat {
	char state;
	uint32_t parent, threads;
	uint64_t flags;
	uint64_t ticks;	  /* of CPU time, with the children that it has reaped */
	uint64_t started; /* in ticks since the boot */
};

/* `ticks` is of all threads only with `sums_threads`, which costs time for each. */
bool task_stat_read(uint32_t pid, bool sums_threads, struct task_stat *out);
