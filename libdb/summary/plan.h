/* Chooses what to read for a question: the summaries of the longest periods that can answer it, and
 * smaller ones or rows only where a slice of those would straddle a range or a step. Queries plan
 * with it, and so does the making of a summary. */
#pragma once

#include "libdb/read/snapshot.h"
#include "libdb/summary/source.h"

#define DB_UNUSED UINT32_MAX	  /* the slice is not selected, or is read elsewhere */
#define DB_SPLIT (UINT32_MAX - 1) /* the slices that it stands for do not all go together */

struct db_question {
	int db;
	struct db_range range; /* epochs outside it are not looked at */
	struct db_grain grain;
	int64_t step; /* summaries with longer slices are not tried; 0 for no limit */

	void *context;
	/* Whether a summary may be used. NULL trusts all. */
	bool (*trusts)(void *context, const struct db_source *summary);
	/* Is called for the slices in their order. Returns the number under which the slice
	 * counts, DB_UNUSED, or DB_SPLIT. After DB_SPLIT, it is called for the slice's parts. */
	uint32_t (*take)(void *context, const struct db_source *source, uint32_t slice);
	/* Takes ownership of the reason why an epoch cannot be read. */
	void (*skip)(void *context, const struct db_epoch *epoch, struct error *err);
};

/* One source, and what to read from it. */
struct db_part {
	struct db_period period;
	unsigned kind;
	VEC(uint32_t) steps; /* by slice: what take() returned, or DB_UNUSED */
	uint64_t samples;    /* of the slices that are used */
	uint64_t cost;	     /* about how many bytes of an epoch take as long to read */
};

struct db_parts {
	struct db_part *at;
	size_t len, cap;
};

/* Plans for the epochs from `first` up to `end`, with the summaries of the periods below `above`.
 * The parts come in the order of their first slices. */
void db_plan_reading(const struct db_question *question, enum db_period_kind above,
		     const struct db_epoch *first, const struct db_epoch *end,
		     struct db_parts *out);
/* Opens a part's source again. Release `out` whatever the result. */
MUST_USE struct error *db_part_open(int db, const struct db_part *part, struct db_source *out);
void db_parts_release(struct db_parts *parts);
