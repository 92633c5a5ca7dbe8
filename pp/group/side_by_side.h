/* A profile's events side by side. */
#pragma once

#include "pp/group/group.h"
#include "pp/group/ratio.h"
#include "pp/group/spread.h"

static inline bool profile_is_side_by_side(const struct profile *profile)
{
	return profile->events.len > 1 && profile->events.len <= MAX_SIDE_BY_SIDE;
}

/* Returns false if the event has no ratio. */
bool profile_ratio(const struct profile *profile, size_t event, struct ratio *out);
/* Returns a negative number if the base event has no samples. */
double spread_ratio(const struct spread *spread, size_t event, const struct ratio *ratio);

/* The counts of all events for each combination of the other keys. All zeroes is empty. */
struct side_by_side {
	const struct key_list *keys;
	uint64_t *values;
	VEC(struct spread) spreads;
	struct hash_index index;
};

void side_by_side_build(const struct profile *profile, const struct groups *groups,
			struct side_by_side *out);
/* The row must be one of the groups that side_by_side_build() was given. */
const struct spread *side_by_side_of(struct side_by_side *side_by_side, const struct group *row);
/* Leaves one row for each combination, hottest first. */
void side_by_side_fold(struct side_by_side *side_by_side, struct groups *rows);
void side_by_side_release(struct side_by_side *side_by_side);
