/* Lists the slices of a fleet that count. All queries of one command use the same list, so pushes
 * in the meantime cannot make their results disagree. */
#pragma once

#include "pp/fleet/server/schema.h"
#include "pp/profile/selection.h"

/* Members that hold text are numbers in the list's `strings`. */

struct listed_slice {
	uint64_t source, attempt;
	uint64_t first, last;
	int64_t start, end, covered;
	uint32_t boot, run;
	uint32_t host, mark;
	uint16_t day, lot;
};

/* A host's own range, between its marks. */
struct host_range {
	uint32_t host;
	int64_t since, until;
};

/* Set `client`, and leave the rest zero. */
struct slice_list {
	struct client *client;
	struct strpool strings;
	uint16_t first_day;
	bool has_marks; /* if set, only the hosts in `ranges` count */
	SET(struct host_range) ranges;

	VEC(struct listed_slice) slices; /* in order of their starts */
	VEC(uint32_t) cpus;		 /* by host */
	bool is_filled;
	struct db_range range; /* the range that the list was filled for */
	size_t host_globs;
};

/* Resolves --since and --until, which may be NULL. A mark is resolved separately for each host. */
MUST_USE struct error *slice_list_resolve(struct slice_list *list, const char *since,
					  const char *until, struct selection *selection);
/* Fills the list with at least the selected slices, without duplicates. */
MUST_USE struct error *slice_list_fill(struct slice_list *list, const struct selection *selection,
				       struct texts *notes);
/* Fills the list with one sender's slices that end at or after `since`. Their `host` is not set. */
MUST_USE struct error *slice_list_fill_origin(struct slice_list *list, uint64_t origin,
					      int64_t since);
void slice_list_release(struct slice_list *list);
