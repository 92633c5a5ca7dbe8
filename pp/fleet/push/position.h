/* Asks a fleet how much of one host's database it holds. ClickHouse does not sync an insert, so
 * after a crash it may lack a commit, or have a commit without the rows that belong to it. */
#pragma once

#include "pp/fleet/push/batch.h"

#define CHECK_THOROUGHLY INT64_MIN

/* An inclusive range of slice sequence numbers. */
struct fleet_gap {
	uint64_t first, last;
};

struct fleet_position {
	uint16_t first_day;	    /* earlier days have expired */
	uint64_t last;		    /* the highest sequence number */
	int64_t end;		    /* the latest time */
	VEC(struct fleet_gap) gaps; /* the slices up to `last` that may be missing, in order */
	uint64_t ceiling;	    /* a lower attempt id replaces the commits in the gaps */
};

/* Creates the tables if needed, and checks the samples of the slices that end at or after `since`.
 * CHECK_THOROUGHLY checks their names too, going back until two days in a row are intact. `out`
 * must start zeroed. Release it whatever the result. */
MUST_USE struct error *position_ask(struct sender *sender, int64_t since,
				    struct fleet_position *out);
void sender_release(struct sender *sender);
void position_release(struct fleet_position *position);
