/* The steps of reading a fleet into a profile. */
#pragma once

#include "pp/fleet/parts.h"
#include "pp/scan/framing.h"

struct inquiry {
	struct client *client;
	struct profile *profile;
	unsigned keys;
	struct texts *notes;
	/* Samples may count for other code than their rows name. `keys` then has BY_STACK even if
	 * the query is flat. */
	bool moves_samples;
	struct framing framing;
	struct grain grain;

	/* Set by inquiry_cover(). */
	struct parts parts; /* their groups are time steps; the filter attaches its tables here */
	struct buf days;    /* a condition on `day`, for any table */
	uint64_t samples;   /* how many samples the parts should have */

	/* Set by inquiry_filter(): a condition on samples, which is empty if all are selected. */
	struct buf filter;
};

typedef unsigned __int128 wide_sum;

/* Returns a sum, given it modulo 2^64, and the sum of its terms without their lowest bits. */
static inline wide_sum wide_joined(uint64_t low, uint64_t high, unsigned shift)
{
	return ((wide_sum)high << shift) + (low - (high << shift));
}

static inline uint64_t wide_scaled(wide_sum sum, uint64_t unit)
{
	return (uint64_t)((sum + unit / 2) / unit);
}

/* Fills the profile's coverage, totals, time steps and milestones. */
MUST_USE struct error *inquiry_cover(struct inquiry *inquiry, const struct slice_list *list);
/* The part of inquiry_cover() that fills the totals. */
MUST_USE struct error *inquiry_add_totals(struct inquiry *inquiry);
/* Builds `filter`. It may let through more symbols than are selected. */
MUST_USE struct error *inquiry_filter(struct inquiry *inquiry);
/* Has ClickHouse sum the samples, and fills the profile's buckets. */
MUST_USE struct error *inquiry_sum(struct inquiry *inquiry);
