/* The steps of reading a fleet into a profile. */
#pragma once

#include "pp/fleet/slices.h"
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

	/* Set by inquiry_cover(). */
	/* Holds _attempts, or _moments if there are several time steps, and the tables of the
	 * filter. */
	struct attachments attached;
	struct buf days;  /* a condition on `day`, for any table */
	struct buf rows;  /* a narrower condition, for the samples of the selected slices */
	uint64_t samples; /* how many samples those slices should have */

	/* Set by inquiry_filter(): a condition on samples, which is empty if all are selected. */
	struct buf filter;
};

/* Fills the profile's coverage, totals, time steps and milestones. */
MUST_USE struct error *inquiry_cover(struct inquiry *inquiry, const struct slice_list *list);
/* Builds `filter`. It may let through more symbols than are selected. */
MUST_USE struct error *inquiry_filter(struct inquiry *inquiry);
/* Has ClickHouse sum the samples, and fills the profile's buckets. */
MUST_USE struct error *inquiry_sum(struct inquiry *inquiry);
