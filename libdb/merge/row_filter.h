/* Decides which of a segment's data goes into a new epoch: the rows that pass a filter, and their
 * callers except the rare ones. */
#pragma once

#include "libdb/merge/rare_calls.h"
#include "libdb/read/segment.h"

#define DB_LEFT_OUT UINT32_MAX

struct db_filter {
	void *context;
	bool (*slice)(void *context, const struct db_tables *tables, const struct db_slice *slice);
	bool (*who)(void *context, const struct db_tables *tables, const struct db_context *who);
	/* Returns DB_LEFT_OUT to drop the image, or any other number, which is passed to
	 * address(). */
	uint32_t (*image)(void *context, const struct db_tables *tables,
			  const struct db_image *image);
	bool (*address)(void *context, uint32_t image, uint64_t address);
};

/* All zeroes passes everything. */
struct row_filter {
	const struct db_filter *filter;
	bool *slices;		  /* which slices pass */
	bool *contexts, *images;  /* which ones a row or a frame needs */
	uint32_t *handles;	  /* what filter->image() returned for each image */
	struct call_counts calls; /* the samples by call, of the rows that pass */
	uint64_t counted;	  /* their samples, without those of events that are kept aside */
	uint64_t rare;		  /* a call with fewer samples than this is rare */
};

/* Reads the segment's rows; its frames must be loaded. A caller is rare if less than one sample in
 * `rarity` came through it; with 0, no caller is rare. `filter` may be NULL. */
MUST_USE struct error *row_filter_prepare(struct row_filter *row_filter,
					  const struct db_segment *segment,
					  const struct db_filter *filter, uint64_t rarity);
/* Copies the frames that are kept, and a mark for those that are rare, and releases those of
 * `from`. `images` has the new number of each image. Returns the new number of each caller, to be
 * freed. */
NOT_NULL uint32_t *row_filter_copy_frames(struct row_filter *row_filter, struct db_tables *to,
					  struct db_tables *from, const uint32_t *images);
void row_filter_release(struct row_filter *row_filter);

static inline bool row_filter_has(const bool *list, size_t at)
{
	return !list || list[at];
}

/* `caller` is a frame's position plus one. */
static inline bool row_filter_keeps_frame(const struct row_filter *row_filter, size_t caller)
{
	return !row_filter->calls.reached ||
	       row_filter->calls.reached[caller] >= MAX(row_filter->rare, 1);
}

static inline bool row_filter_passes(const struct row_filter *row_filter, const struct db_row *row)
{
	const struct db_filter *filter = row_filter->filter;

	return !filter ||
	       (row_filter->slices[row->slice] && row_filter->contexts[row->context] &&
		row_filter->handles[row->image] != DB_LEFT_OUT &&
		filter->address(filter->context, row_filter->handles[row->image], row->address));
}
