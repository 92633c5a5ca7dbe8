/* Merges parts into one epoch, image by image, so that memory does not grow with their rows. */
#pragma once

#include <stdatomic.h>

#include "libdb/merge/row_filter.h"

/* Past this many contents in one epoch, the smallest share a file. A small cap lowers it. */
#define DB_MAX_SAMPLE_FILES 256

/* With only `quota`, nothing is given up. */
struct db_plan {
	struct db_quota *quota;
	enum db_level level;
	int64_t slice_width;		/* merge slices within each such span; 0 for none */
	int64_t fine_since, fine_until; /* but not those that start here */
	uint64_t rarity; /* prune callers with less than one in so many of a part's samples */
	const struct db_filter *filter; /* may be NULL */
	bool salvage;			/* what cannot be read counts as lost */
	const atomic_bool *cancelled;	/* may be NULL */
};

/* Writes the epoch into the directory `dir` and describes it in `out`. */
MUST_USE struct error *db_merge(struct db_segment *segments, size_t count,
				const struct db_plan *plan, int dir, struct db_epoch *out);
