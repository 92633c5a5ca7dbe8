/* Keeps a profile by time within its query's `max_buckets`. A cell with fewer samples than the
 * coverage's `pruned_below` goes to a function called [pruned] in its image, which hangs from the
 * innermost of its callers that has that many in the same moment. So a spike keeps its detail. */
#pragma once

#include "pp/profile/profile.h"

#define PRUNED_ADDRESS (DB_NO_ADDRESS - 1)

/* Set the first, and leave the rest zero. */
struct pruner {
	struct profile *profile;
	size_t settled; /* cells */
};

/* While cells are still being added. */
void prune_if_due(struct pruner *pruner);
void prune_finish(struct pruner *pruner);
/* Gives an image's [pruned]. `known` is a cache by image, of zeroes at first. */
uint32_t pruned_location(struct profile *profile, uint32_t image, uint32_t *known);
