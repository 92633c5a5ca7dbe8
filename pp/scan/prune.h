/* Keeps a profile that is split by time within its query's `max_buckets`. A bucket with fewer
 * samples than the coverage's `pruned_below` moves to a function called [pruned] in its image. Its
 * caller becomes the innermost caller that has that many samples in the same time step, so a spike
 * keeps its detail. */
#pragma once

#include "pp/profile/profile.h"

#define PRUNED_ADDRESS (DB_NO_ADDRESS - 1)

/* Set `profile`, and leave the rest zero. */
struct pruner {
	struct profile *profile;
	size_t settled; /* the number of buckets after the last pruning */
};

/* Call while buckets are still being added. */
void prune_if_due(struct pruner *pruner);
void prune_finish(struct pruner *pruner);
/* Returns an image's [pruned] location. `known` is a cache, indexed by image, that starts
 * zeroed. */
uint32_t pruned_location(struct profile *profile, uint32_t image, uint32_t *known);
