/* A summary holds an epoch's samples with less detail, so that common questions need not read its
 * rows. It opens as a segment. An epoch need not have any, since they say nothing new. */
#pragma once

#include "libdb/read/segment.h"

/* Neither has callers, pids, threads or CPUs. */
enum db_summary {
	DB_SUMMARY_FUNCTIONS, /* sums by function; all its rows are in the first slice */
	DB_SUMMARY_SLICES,    /* sums by image in each slice */
	DB_SUMMARY_COUNT
};

extern const char *const db_summary_files[DB_SUMMARY_COUNT];

/* `dir` is the directory of the epoch with that number. Release `out` whatever the result. */
MUST_USE struct error *db_segment_open_summary(int dir, uint64_t number, enum db_summary kind,
					       struct db_segment *out);
