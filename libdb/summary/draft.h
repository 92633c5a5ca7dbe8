/* One summary in memory, while it is made from the rows and the summaries below it. */
#pragma once

#include "libdb/pacer.h"
#include "libdb/summary/plan.h"

struct db_draft_symbol {
	uint64_t start;
	uint32_t image;
	uint32_t size;
	uint32_t name; /* in the draft's `names` */
};

struct db_draft_slice {
	struct db_span span;
	struct buf sums; /* varints of series, samples and weight; a series may recur */
};

struct db_draft {
	/* Set these, and leave the rest zero. */
	int db;
	struct db_period period;
	enum db_summary_kind kind;
	uint64_t prunes_below; /* a rarity, as in a roll-up; 0 to keep every caller */
	uint64_t max_memory, max_bytes;
	const struct db_pacer *pacer; /* may be NULL */

	uint64_t rarity; /* as in struct db_source */
	struct db_tables tables;
	VEC(struct db_draft_slice) slices;
	SET(struct db_row) series; /* their slice is 0 */
	SET(struct db_draft_symbol) symbols;
	struct strpool names;

	/* Private. */
	struct db_parts parts;
	struct error *error;
	uint64_t sum_count, sum_bytes;
};

/* Fills in the slices. It is an error if an epoch's index cannot be read. */
MUST_USE struct error *db_draft_plan(struct db_draft *draft);
/* Whether the draft would be much the same as the one summary that it is made from. */
bool db_draft_is_needless(const struct db_draft *draft);
/* Then fills in the rest. ENOMEM and EFBIG mean that it would pass a limit, and ECANCELED that the
 * pacer has cancelled. */
MUST_USE struct error *db_draft_fill(struct db_draft *draft);
/* Appends the summary to a file's bytes, and says where its index is. It uses the draft up. */
MUST_USE struct error *db_draft_encode(struct db_draft *draft, struct buf *file,
				       struct db_section *index);
void db_draft_release(struct db_draft *draft);

static inline struct error *db_draft_pause(const struct db_draft *draft)
{
	return db_may_go_on(draft->pacer) ? NULL : error_os(ECANCELED, "cannot summarise");
}
