/* The counts of several events for one row. */
#pragma once

#include "pp/profile/profile.h"

#define MAX_SIDE_BY_SIDE 8

/* Indexed by the events' positions in the profile. */
struct spread {
	struct count of[MAX_SIDE_BY_SIDE];
};

void spread_add(struct spread *sum, const struct spread *more);
uint64_t spread_samples(const struct spread *spread);
/* Orders by the first event, then by the second, and so on. */
int spread_compare(const struct spread *a, const struct spread *b);
