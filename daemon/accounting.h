/* The kernel's own account of CPU time, to set beside the samples. */
#pragma once

#include "libdb/tables.h"

struct accounting {
	int cgroup; /* the watched cgroup's directory, or -1 */
	bool watches_machine;
	uint32_t family; /* the process that is watched with its descendants, or 0 */

	/* Private: the totals at the last reading. */
	uint64_t last[DB_COUNTER_COUNT];
	bool knows_watched;
};

/* Sets the accounting counters of a slice to what accrued since the last call. */
void accounting_read(struct accounting *accounting, struct db_slice *slice);
