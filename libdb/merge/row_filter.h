/* Decides what of a part goes into a new epoch: the rows that a filter passes, and their callers
 * but for the rare ones. */
#pragma once

#include "libdb/merge/rare_calls.h"
#include "libdb/read/segment.h"

#define DB_LEFT_OUT UINT32_MAX

struct db_filter {
	void *context;
	bool (*slice)(void *context, const struct db_tables *tables, const struct db_slice *slice);
	bool (*who)(void *context, const struct db_tables *tables, const struct db_context *who);
	/* Gives DB_LEFT_OUT, or any other number, which address() then gets. */
	uint32_t (*image)(void *context, const struct db_tables *tables,
			  const struct db_image *image);
	bool (*address)(void *context, uint32_t image, uint64_t address);
};

/* All zeroes passes everything. */
struct row_filter {
	const struct db_filter *filter;
	bool *slices;		  /* that pass */
	bool *contexts, *images;  /* that a row or a frame needs */
	uint32_t *handles;	  /* the filter's, of each image */
	struct call_counts calls; /* of the rows that pass */
	uint64_t rare;		  /* fewer samples than this */
};

/* Reads the part's rows; its frames must be loaded. A caller is rare if less than one sample in
 * `rarity` came through it; 0 for none. `filter` may be NULL. */
MUST_USE struct error *row_filter_prepare(struct row_filter *row_filter,
					  const struct db_segment *segment,
					  const struct db_filter *filter, uint64_t rarity);
void row_filter_release(struct row_filter *row_filter);

static inline bool row_filter_has(const bool *list, size_t at)
{
	return !list || list[at];
}

static inline bool row_filter_passes(const struct row_filter *row_filter, const struct db_row *row)
{
	const struct db_filter *filter = row_filter->filter;

	return !filter ||
	       (row_filter->slices[row->slice] && row_filter->contexts[row->context] &&
		row_filter->handles[row->image] != DB_LEFT_OUT &&
		filter->address(filter->context, row_filter->handles[row->image], row->address));
}
