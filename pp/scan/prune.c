#include "pp/scan/prune.h"

#include "libbase/sort.h"
#include "libdb/merge/rare_calls.h"

/* A bucket with 1/NEVER_RARE of an average time step's samples is kept, whatever the budget. */
#define NEVER_RARE 100

struct timed_bucket {
	uint64_t time_step;
	struct bucket *bucket;
};

uint32_t pruned_location(struct profile *profile, uint32_t image, uint32_t *known)
{
	uint32_t name = strpool_add(&profile->tables.strings, DB_PRUNED);
	struct location location = { PRUNED_ADDRESS,   image,	     .symbol_start = PRUNED_ADDRESS,
				     .raw_name = name, .name = name, .selected = true };

	if (!known[image])
		known[image] = set_find_or_add(&profile->locations, &location,
					       offsetof(struct location, line)) +
			       1;
	return known[image] - 1;
}

static void fold_time_step(struct profile *profile, const struct timed_bucket *buckets,
			   size_t count, struct call_counts *calls, uint32_t *pruned)
{
	uint64_t least = profile->coverage.pruned_below;

	for (size_t i = 0; i < count; i++)
		call_counts_add(calls, buckets[i].bucket->caller, buckets[i].bucket->count.samples);
	call_counts_sum(calls);
	for (size_t i = 0; i < count; i++) {
		struct bucket *bucket = buckets[i].bucket;

		if (bucket->count.samples >= least)
			continue;
		bucket->caller = call_counts_nearest_common(calls, bucket->caller, least);
		bucket->location = pruned_location(
			profile, profile->locations.at[bucket->location].image, pruned);
	}
	call_counts_clear(calls);
}

static void merge_equals(struct profile *profile)
{
	size_t count = profile->buckets.len;

	hash_index_release(&profile->buckets.index);
	profile->buckets.len = 0;
	for (size_t i = 0; i < count; i++)
		profile_add_bucket(profile, profile->buckets.at[i]);
}

/* Prunes the time steps that have a bucket at position `first` or later. */
static void fold(struct profile *profile, size_t first)
{
	scoped(free_pointer) bool *is_due = ecalloc(profile->time_steps.len, sizeof(bool));
	scoped(call_counts_release) struct call_counts calls = call_counts_for(&profile->calls);
	scoped(free_pointer) uint32_t *pruned =
		ecalloc(profile->tables.images.len, sizeof(*pruned));
	scoped(vec_free) VEC(struct timed_bucket) due = { 0 };

	for (size_t i = first; i < profile->buckets.len; i++)
		is_due[profile->buckets.at[i].time_step] = true;
	vec_each(bucket, &profile->buckets) {
		if (is_due[bucket->time_step])
			vec_add(&due, { bucket->time_step, bucket });
	}
	sort_by_key(due.at, due.len, sizeof(*due.at));
	for (size_t start = 0, end = 0; start < due.len; start = end) {
		while (end < due.len && due.at[end].time_step == due.at[start].time_step)
			end++;
		fold_time_step(profile, due.at + start, end - start, &calls, pruned);
	}
	merge_equals(profile);
}

void prune_finish(struct pruner *pruner)
{
	struct profile *profile = pruner->profile;
	uint64_t *least = &profile->coverage.pruned_below;
	size_t max = profile->query->max_buckets;
	uint64_t samples = 0;

	if (!max || (!*least && profile->buckets.len <= max))
		return;
	vec_each(bucket, &profile->buckets)
		samples += bucket->count.samples;
	if (*least)
		fold(profile, pruner->settled);
	while (profile->buckets.len > max &&
	       (!*least || *least < samples / profile->time_steps.len / NEVER_RARE / 2)) {
		*least = MAX(*least * 2, 2);
		fold(profile, 0);
	}
	pruner->settled = profile->buckets.len;
}

void prune_if_due(struct pruner *pruner)
{
	if (pruner->profile->buckets.len > pruner->settled + pruner->profile->query->max_buckets)
		prune_finish(pruner);
}
