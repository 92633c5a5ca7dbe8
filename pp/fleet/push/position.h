/* Asks a fleet how much of one host's database it holds. ClickHouse does not sync an insert, so
 * after a crash it may lack a commit, or have a commit without the rows that belong to it. */
#pragma once

#include "pp/fleet/push/batch.h"

#define CHECK_THOROUGHLY INT64_MIN

/* Sequence numbers of slices, both included. */
struct fleet_gap {
	uint64_t first, last;
};

struct fleet_position {
	uint16_t first_day;	    /* earlier ones have expired */
	uint64_t last;		    /* the highest sequence number */
	int64_t end;		    /* the latest time */
	VEC(struct fleet_gap) gaps; /* what may be missing before that, in order */
	uint64_t ceiling;	    /* an attempt below this replaces the commits in the gaps */
};

/* Creates the tables if need be, and checks the samples of the slices that end from `since` on.
 * CHECK_THOROUGHLY checks their names too, going back until two days in a row are whole. Release
 * `out`, which starts as zeroes, whatever the result. */
MUST_USE struct error *position_ask(struct sender *sender, int64_t since,
				    struct fleet_position *out);
void position_release(struct fleet_position *position);
