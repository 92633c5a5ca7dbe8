/* Keeps a profile that is split by time within its query's `max_buckets`. A bucket with fewer
 * samples than the coverage's `pruned_below` moves to a function called [pruned] in its image. Its
 * caller becomes the innermost caller that has that many samples in the same time step, so a spike
 * keeps its detail. */
#pragma once

#include "libdb/merge/rare_calls.h"
#include "pp/profile/profile.h"

#define PRUNED_ADDRESS (DB_NO_ADDRESS - 1)

/* Set `profile`, and leave the rest zero. */
struct pruner {
	struct profile *profile;
	size_t settled; /* the number of buckets after the last pruning */
	/* How much of the query's samples this profile will have when the next are in; 0 for all.
	 * Keeping to that share of the budget finds the threshold while the profile is small. */
	double share;
	bool is_off;
	/* The buckets of the steps that are complete, step by step. They need no index, and so wait
	 * here until prune_finish(). */
	VEC(struct bucket) whole;
	bool is_uneven; /* some of them were pruned by a lower threshold */

	/* Private. */
	size_t due_at;
	struct call_counts calls;
	const struct call *call_array; /* which `calls` is for, with its length */
	size_t call_count;
	VEC(uint32_t) pruned; /* for pruned_location() */
};

/* Adds distinct buckets of one time step, and may change them. If they are all that the step will
 * ever have, the rare ones are pruned at once. */
void prune_add(struct pruner *pruner, struct bucket *buckets, size_t count, bool is_whole_step);
/* Call while buckets are still being added. */
void prune_if_due(struct pruner *pruner);
/* It releases the pruner too. The profile takes no more buckets afterwards. */
void prune_finish(struct pruner *pruner);
void pruner_release(struct pruner *pruner);
/* Returns an image's [pruned] location. `known` is a cache, indexed by image, that starts
 * zeroed. */
uint32_t pruned_location(struct profile *profile, uint32_t image, uint32_t *known);
