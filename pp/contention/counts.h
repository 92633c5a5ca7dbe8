/* Counts loads and stores by the level of the memory hierarchy that served them. */
#pragma once

#include "libbase/util.h"

enum access_count {
	RECORDS,
	LOCKED,
	LOADS,
	STORES,
	UNPARSED,
	WITHOUT_ADDRESS,
	/* Kinds of loads. */
	UNCACHEABLE,
	FROM_DEVICE,
	MISSES,
	FILL_BUFFER_HITS,
	L1_HITS,
	L2_HITS,
	LLC_HITS,
	LOCAL_HITM,
	REMOTE_HITM,
	REMOTE_HITS,
	LOCAL_DRAM,
	REMOTE_DRAM,
	LOCAL_PEER,
	REMOTE_PEER,
	/* Kinds of stores. */
	STORE_L1_HITS,
	STORE_L1_MISSES,
	/* Only in an estimate: accesses close in time to a write and to another CPU's access. */
	CLOSE_CALLS,
	ACCESS_COUNTS
};

struct access_counts {
	uint64_t of[ACCESS_COUNTS];
};

struct count_name {
	const char *field, *title;
};

extern const struct count_name access_count_names[ACCESS_COUNTS];

/* Returns the counts for one access, from its perf_mem_data_src. */
struct access_counts access_classify(uint64_t source, bool has_address);
/* Sums the loads over the levels that served them. `perf c2c` counts a line's loads this way. */
uint64_t access_loads_served(const struct access_counts *counts);
void access_counts_add(struct access_counts *sum, const struct access_counts *more);

/* Returns the count that cache lines are ranked by. A machine has only one of the three kinds:
 * HITM, peer hits or estimated close calls. */
static inline uint64_t access_contention(const struct access_counts *counts)
{
	const uint64_t *of = counts->of;

	return of[LOCAL_HITM] + of[REMOTE_HITM] + of[LOCAL_PEER] + of[REMOTE_PEER] +
	       of[CLOSE_CALLS];
}
