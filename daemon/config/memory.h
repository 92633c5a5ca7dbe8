/* How --max-memory is shared among the parts of the daemon that grow with the workload. Few of them
 * are large at the same time, so the shares add up to more than the whole. */
#pragma once

#include "libbase/util.h"

struct memory_shares {
	uint64_t rings; /* for samples with stack copies */
	uint64_t unwind_tables;
	uint64_t deferred_stacks; /* that wait for an unwind table */
	uint64_t mappings;	  /* of all processes */
	uint64_t waiting_slices;  /* for a slow disk */
	uint64_t merge;		  /* for one seal, and for one roll-up */
};

static inline struct memory_shares memory_shares_of(uint64_t max_memory)
{
	return (struct memory_shares){
		.rings = max_memory / 4,
		.unwind_tables = max_memory / 2,
		.deferred_stacks = max_memory / 8,
		.mappings = max_memory / 4,
		.waiting_slices = max_memory / 4,
		.merge = max_memory / 3,
	};
}
