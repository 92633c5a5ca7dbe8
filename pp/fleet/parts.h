/* The slices and summaries that are to be added up, and the SQL that reads their rows. Queries and
 * the making of summaries both go through here. */
#pragma once

#include "pp/fleet/slices.h"

/* The columns by which totals are kept apart. */
#define SETUP_COLUMNS \
	"run, cgroup, command, flags, rolled_up, events, event_flags, frequencies, periods"

/* In SQL, the number of a part's group is called `moment`. */
struct slice_part {
	const struct listed_slice *slice;
	uint32_t group;
};

struct summary_part {
	uint64_t attempt;
	uint32_t group;
};

/* A zeroed struct is empty. */
struct parts {
	VEC(struct slice_part) slices;
	SET(struct summary_part) summaries;
	struct fleet_days days; /* that hold their rows and names */
	bool has_groups;	/* the SQL gives the column `moment` */

	/* Set by parts_prepare(). */
	struct attachments attached;
	struct buf samples_condition;
};

#define WEIGHT_SHIFT 24
#define HIGH_WEIGHTS "sum(bitShiftRight(weight, 24))"

/* The SQL that sums weights modulo 2^64, and without their lowest WEIGHT_SHIFT bits. */
struct weight_sums {
	const char *low, *high;
};

/* Borrows `slice`. For a chain, its whole summary is added, once. */
void parts_add(struct parts *parts, const struct listed_slice *slice, uint32_t group);
/* For slices in order of their starts: returns the index after those that start in the same
 * FLEET_BEAT as slice `first`, and gives the fingerprint that a summary of them has. */
size_t parts_beat_end(const struct parts *parts, size_t first, uint64_t *fingerprint);
/* Replaces the slices of each beat by their summary, if there is one and they are in one group. */
MUST_USE struct error *parts_use_beats(struct parts *parts, struct client *client);

/* Call after the last change, and send `attached` with the SQL of the functions below. */
void parts_prepare(struct parts *parts);
/* Appends what follows FROM in a query of the samples' counts, up to its GROUP BY. With summaries,
 * there are no stacks or tasks, and only the ids `who` and `code` and coarser ones are exact. */
struct weight_sums parts_put_samples(const struct parts *parts, const char *who, const char *code,
				     bool drops_copies, struct buf *sql);
/* Appends what follows FROM in a query of the columns of the table `totals`. */
void parts_put_totals(const struct parts *parts, struct buf *sql);
void parts_release(struct parts *parts);
