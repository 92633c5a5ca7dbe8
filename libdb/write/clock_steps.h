/* The steps of the wall clock in a database's history, so that samples age by elapsed time. A step
 * shows as a change of wall time minus monotonic time between two slices of one boot. */
#pragma once

#include "libdb/format/manifest.h"

struct db_clock_step {
	uint64_t after_slice;
	int64_t size;
};

/* All zeroes is an empty list. */
struct db_clock_steps {
	struct db_clock_step *at;
	size_t len, cap;

	/* These describe the last slice that was noted. */
	char boot_id[40];
	uint64_t slice;
	int64_t offset, end;
};

/* Notes the slices of these tables, which must follow all that were noted before. */
void db_clock_steps_note(struct db_clock_steps *clock_steps, const struct db_tables *tables);
/* Notes the slices of every epoch that can be read. */
void db_clock_steps_load(struct db_clock_steps *clock_steps, int dir,
			 const struct db_manifest *manifest);
/* Returns the sum of the clock's steps since that epoch. It is never negative, because a step back
 * may just undo an error from before the boot. */
int64_t db_clock_stepped_since(const struct db_clock_steps *clock_steps,
			       const struct db_epoch *epoch);
