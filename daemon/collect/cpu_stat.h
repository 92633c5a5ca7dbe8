/* Reads the kernel's own accounting of CPU time, to compare with the samples. */
#pragma once

#include "libdb/format/tables.h"

struct cpu_stat {
	int cgroup; /* the watched cgroup's directory, or -1 */
	bool watches_machine;
	uint32_t family; /* the process that is watched with its descendants, or 0 */

	/* Private: the totals at the last reading. */
	uint64_t last[DB_COUNTER_COUNT];
	int64_t read_at;
	bool knows_watched;
};

/* Sets the accounting counters of a slice to what accrued since the last call, which was `covered`
 * ago. */
void cpu_stat_read(struct cpu_stat *cpu_stat, size_t cpus, int64_t covered,
		   uint64_t counters[DB_COUNTER_COUNT]);
/* Says that the cgroup is another one now, so that the slice's watched time is unknown. */
void cpu_stat_forget_cgroup(struct cpu_stat *cpu_stat);
