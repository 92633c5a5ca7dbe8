/* Holds back the records of a process while its mappings are being read from /proc, so that they
 * can be applied afterwards, in order. Use from one thread. */
#pragma once

#include "daemon/count/slice.h"
#include "daemon/proc/procfs.h"
#include "libbase/intmap.h"

struct held_record {
	struct raw_slice *slice; /* the one that it belongs to, which is `waiting` for it */
	struct record record;
	size_t size;
	uint8_t bytes[];
};

struct hold {
	uint32_t pid;
	int64_t since;	 /* an earlier reading of /proc does not end the hold */
	bool is_suspect; /* records were lost, so what is known of the process may be wrong */
	VEC(struct held_record *) records;
	struct pids children; /* that it has forked meanwhile, whose records are here too */
};

/* All zeroes is empty. */
struct holds {
	struct intmap by_pid;
	struct intmap by_task; /* the threads whose sampled switch is held */
	size_t bytes;	       /* of all records */
};

/* The process must not be held already. */
void holds_begin(struct holds *holds, uint32_t pid, int64_t now, bool is_suspect);
/* Returns the hold that the record must join, or NULL. */
struct hold *holds_find(const struct holds *holds, const struct record *record);
void holds_add(struct holds *holds, struct hold *hold, struct raw_slice *slice,
	       const struct record *record);
/* Returns a hold that has a record from before `cutoff`, or NULL. */
struct hold *holds_find_overdue(const struct holds *holds, int64_t cutoff);
/* Ends a hold. The caller applies its records, and then frees it. */
void holds_end(struct holds *holds, struct hold *hold);
void hold_free(struct hold *hold);
void holds_release(struct holds *holds);
