/* Has ClickHouse describe a fleet's commits by host and by hour or day, so that they need not be
 * listed one by one. */
#pragma once

#include "pp/fleet/summaries.h"

/* The commits of one source whose slices start in one hour or day, repeats included. */
struct cell {
	uint64_t source;
	int64_t length;
	int64_t first_start, last_start, end;
	uint64_t first, last; /* sequence numbers */
	uint64_t commits;
	uint64_t hashes; /* the sum of attempt_hash() */
	uint16_t last_day;
	bool is_summed;	 /* a summary stands for it */
	bool is_tangled; /* a slice of it may contain, or lie within, a slice of another cell */
};

struct cells {
	struct cell *at;
	size_t len, cap;
};

static inline uint64_t cell_fingerprint(const struct cell *cell)
{
	return cell->hashes + (uint64_t)cell->length;
}

/* Appends the cells of the commits that meet `condition`. `attached` may be NULL. */
MUST_USE struct error *cells_list(struct cells *cells, struct client *client,
				  const struct attachments *attached, const char *condition,
				  int64_t length);
/* Adds a single commit, given as a cell. It joins the last cell if it belongs there. */
void cells_add_commit(struct cells *cells, struct cell commit);
/* Sets `is_tangled` where it applies, and sorts the cells. Returns whether a summed cell is
 * tangled. */
bool cells_find_tangles(struct cells *cells);
/* Adds to a condition that a commit lies in no summed cell of that length. */
void cells_exclude(const struct cells *cells, int64_t length, struct attachments *attached,
		   struct buf *condition);
