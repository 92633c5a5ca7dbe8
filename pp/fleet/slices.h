/* Which of a fleet's slices count. Every question of one command is asked about the same list, so
 * pushes in the meantime do not make its answers disagree. */
#pragma once

#include "pp/fleet/schema.h"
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

/* Set the first, and leave the rest zero. */
struct slice_list {
	struct client *client;
	struct strpool strings;
	uint16_t first_day;
	bool has_marks; /* then only the hosts in `ranges` count */
	SET(struct host_range) ranges;

	VEC(struct listed_slice) slices; /* in order of their starts */
	VEC(uint32_t) cpus;		 /* by host */
	bool is_filled;
	struct db_range range; /* that it was filled for */
	size_t host_globs;
};

/* Resolves --since and --until, which may be NULL. A mark means each host's own. */
MUST_USE struct error *slice_list_resolve(struct slice_list *list, const char *since,
					  const char *until, struct selection *selection);
/* Afterwards it has at least the selected ones, each once. */
MUST_USE struct error *slice_list_fill(struct slice_list *list, const struct selection *selection,
				       struct texts *notes);
/* In place of that: one pusher's slices that end from `since` on. They have no `host`. */
MUST_USE struct error *slice_list_fill_origin(struct slice_list *list, uint64_t origin,
					      int64_t since);
void slice_list_release(struct slice_list *list);
