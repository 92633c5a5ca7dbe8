/* The steps of reading a fleet into a profile. */
#pragma once

#include "pp/fleet/slices.h"
#include "pp/profile/profile.h"

struct inquiry {
	struct client *client;
	struct profile *profile;
	unsigned keys;
	struct texts *notes;

	/* From inquiry_cover(). */
	struct attachments attached; /* _attempts, or with several moments _moments; and filters */
	struct buf days;	     /* a condition for any table */
	struct buf rows;	     /* a narrower one for the samples of these slices */
	uint64_t samples;	     /* that those should add up to */

	/* From inquiry_filter(): a condition on samples; empty for all. */
	struct buf filter;
};

/* Fills the profile's coverage, totals, moments and milestones. */
MUST_USE struct error *inquiry_cover(struct inquiry *inquiry, const struct slice_list *list);
/* It may let more symbols through than are selected. */
MUST_USE struct error *inquiry_filter(struct inquiry *inquiry);
/* Has the samples summed, and fills the profile's cells. */
MUST_USE struct error *inquiry_sum(struct inquiry *inquiry);
