/* Loads and stores by where they were served. */
#pragma once

#include "libbase/util.h"

enum access_count {
	RECORDS,
	LOCKED,
	LOADS,
	STORES,
	UNPARSED,
	WITHOUT_ADDRESS,
	/* Of loads. */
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
	/* Of stores. */
	STORE_L1_HITS,
	STORE_L1_MISSES,
	/* Of an estimate: those that came close in time to another CPU's, and to a write. */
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

/* One access, from its perf_mem_data_src. */
struct access_counts access_classify(uint64_t source, bool has_address);
/* The sum of the places that served loads, which is what `perf c2c` gives as a line's loads. */
uint64_t access_loads_served(const struct access_counts *counts);
void access_counts_add(struct access_counts *sum, const struct access_counts *more);

/* What cache lines are ranked by. A machine reports only one of the three kinds. */
static inline uint64_t access_contention(const struct access_counts *counts)
{
	const uint64_t *of = counts->of;

	return of[LOCAL_HITM] + of[REMOTE_HITM] + of[LOCAL_PEER] + of[REMOTE_PEER] +
	       of[CLOSE_CALLS];
}
