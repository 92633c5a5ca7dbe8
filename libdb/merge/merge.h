/* Merges segments into one epoch, image by image, so that memory does not grow with their rows. */
#pragma once

#include "libdb/merge/row_filter.h"
#include "libdb/pacer.h"

/* If an epoch has more distinct images than this, the smallest share a file. A small cap lowers the
 * limit. */
#define DB_MAX_SAMPLE_FILES 256

/* How to merge. With only `quota` set, no detail is lost. */
struct db_plan {
	struct db_quota *quota;
	enum db_level level;
	int64_t slice_width;		/* merge slices within each such span; 0 for none */
	int64_t fine_since, fine_until; /* slices that start in this span are not merged */
	uint64_t rarity; /* prune callers with under 1/rarity of a segment's samples */
	const struct db_filter *filter; /* may be NULL */
	bool salvage;			/* what cannot be read counts as lost */
	/* If the frames could take more memory than this, the last segments are left out, as the
	 * result's slice numbers show. It is ENOMEM if not even two fit. 0 for no limit. */
	uint64_t frame_memory;
	const struct db_pacer *pacer; /* may be NULL */
};

/* Writes the epoch into the directory `dir` and describes it in `out`. */
MUST_USE struct error *db_merge(struct db_segment *segments, size_t count,
				const struct db_plan *plan, int dir, struct db_epoch *out);
