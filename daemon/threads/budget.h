/* The account of the process's memory, which keeps it within --max-memory. Each part that grows
 * with the workload reports its size here, and asks how large it may be. Any thread may call these.
 */
#pragma once

#include "libbase/util.h"

enum budget_use {
	BUDGET_RINGS,
	BUDGET_TABLES,	 /* unwind tables */
	BUDGET_STACKS,	 /* samples that wait for an unwind table */
	BUDGET_HELD,	 /* records that wait for /proc */
	BUDGET_MAPPINGS, /* of all processes */
	BUDGET_OPEN_SLICE,
	BUDGET_PENDING, /* closed slices that wait for such samples and records */
	BUDGET_BACKLOG, /* closed slices that wait for names, or for the disk */
	BUDGET_SEAL,	/* what sealing the log would take now */
	BUDGET_ROLLUP,
	BUDGET_JIT,
	BUDGET_FUNCTIONS, /* of interpreted languages */
	BUDGET_LINES,	  /* where the lines of scripts begin */
	BUDGET_WORKERS,	  /* workers, with their answers; only borrowed, never set */
	BUDGET_USES
};

/* With a cap of 0, which is the default, nothing is limited. */
void budget_set_cap(uint64_t cap);
/* Returns the part of a cap that the rings of samples may take. */
static inline uint64_t budget_for_rings(uint64_t cap)
{
	return cap / 3;
}

void budget_set(enum budget_use use, uint64_t bytes);
uint64_t budget_used(enum budget_use use);
/* Returns the most that this use may ever take. */
uint64_t budget_share(enum budget_use use);
/* Returns the most that it may take now, given what the others hold or are guaranteed. */
uint64_t budget_limit(enum budget_use use);
/* The same, once the samples that wait have been counted and the workers have ended. It is for
 * refusing something for good, which those may be waiting for. */
uint64_t budget_lasting_limit(enum budget_use use);

/* Borrows memory for a worker: as much as is free, from `least` to `most`. Returns 0 if that little
 * is not free within `timeout`. Where the cap could never give `least`, it settles for less. */
uint64_t budget_borrow(uint64_t least, uint64_t most, int64_t timeout);
void budget_return(uint64_t bytes);
