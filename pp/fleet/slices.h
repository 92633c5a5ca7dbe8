/* Lists the slices of a fleet that count, or in their place the chains of their summaries. All
 * queries of one command see each host up to the same time, so pushes in the meantime cannot make
 * their results disagree. */
#pragma once

#include "pp/fleet/cells.h"
#include "pp/profile/selection.h"

/* Members that hold text are numbers in the list's `strings`. */

struct listed_slice {
	uint64_t source, attempt; /* of a chain, the attempt is its summary's */
	uint64_t first, last;
	int64_t start, end, covered, longest;
	uint32_t slices, boot, run;
	uint32_t host, mark;
	uint16_t day, lot;
	bool is_chain;
};

/* A database on one host. */
struct feed {
	uint64_t id;
	uint32_t host;
	int64_t end;	 /* slices that end later were pushed after the command began */
	uint64_t hashes; /* the sum of attempt_hash() over its listed commits, repeats included */
};

/* Which summaries a query can use. */
struct grain {
	int64_t longest; /* 0 for none */
	int64_t step;	 /* 0 unless the query has time steps */
};

/* A host's own range, between its marks. */
struct host_range {
	uint32_t host;
	int64_t since, until;
};

/* Set `client`, `first_day` and `has_summaries`, and leave the rest zero. */
struct slice_list {
	struct client *client;
	struct strpool strings;
	uint16_t first_day;
	uint16_t last_day; /* 0 for no limit */
	bool has_summaries;
	bool has_marks; /* if set, only the hosts in `ranges` count */
	SET(struct host_range) ranges;

	/* Set by slice_list_choose_hosts(). */
	SET(struct feed) feeds;
	VEC(uint32_t) cpus; /* by host */
	struct fleet_days days;
	bool has_feeds;
	struct db_range feeds_range;
	size_t host_globs;

	VEC(struct listed_slice) slices; /* in order of their starts */
	struct cells cells;		 /* those that chains stand for */
	bool is_filled;
	struct db_range range; /* the range that the list was filled for */
};

/* Resolves --since and --until, which may be NULL. A mark is resolved separately for each host. */
MUST_USE struct error *slice_list_resolve(struct slice_list *list, const char *since,
					  const char *until, struct selection *selection);
/* Finds the selected hosts' databases, and how far each has been pushed. */
MUST_USE struct error *slice_list_choose_hosts(struct slice_list *list,
					       const struct selection *selection,
					       struct texts *notes);
/* Fills the list with at least those hosts' slices in `range`, without duplicates. */
MUST_USE struct error *slice_list_fill(struct slice_list *list, struct db_range range,
				       struct grain grain);
/* Fills a new list with the slices of some cells, which are all of the same hour or day. It uses
 * only summaries that are shorter. The slices' `host` is not set. */
MUST_USE struct error *slice_list_fill_cells(struct slice_list *list, const struct cell *cells,
					     size_t count);
/* Fills the list with one sender's slices that end at or after `since`. Their `host` is not set. */
MUST_USE struct error *slice_list_fill_origin(struct slice_list *list, uint64_t origin,
					      int64_t since);
/* Returns NULL if that source is not among the chosen ones. */
struct feed *slice_list_feed(const struct slice_list *list, uint64_t source);
void slice_list_release(struct slice_list *list);
