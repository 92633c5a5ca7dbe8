#include "pp/scan/prune.h"

/* A bucket with 1/NEVER_RARE of an average time step's samples is kept, whatever the budget. */
#define NEVER_RARE 100
#define CALLS_PER_BUCKET 16
#define LEAST_SHARE (1.0 / 16)

uint32_t pruned_location(struct profile *profile, uint32_t image, uint32_t *known)
{
	if (known[image])
		return known[image] - 1;
	uint32_t name = strpool_add(&profile->tables.strings, DB_PRUNED);
	struct location location = { PRUNED_ADDRESS,   image,	     .symbol_start = PRUNED_ADDRESS,
				     .raw_name = name, .name = name, .selected = true };
	uint32_t number =
		set_find_or_add(&profile->locations, &location, offsetof(struct location, line));

	known[image] = number + 1;
	return number;
}

void pruner_release(struct pruner *pruner)
{
	call_counts_release(&pruner->calls);
	vec_release(&pruner->pruned);
	vec_release(&pruner->whole);
}

/* The profile may have gained calls and images since the last pruning. */
static void prepare(struct pruner *pruner)
{
	const struct profile *profile = pruner->profile;

	if (!pruner->calls.reached || pruner->call_count != profile->calls.len ||
	    pruner->call_array != profile->calls.at) {
		call_counts_release(&pruner->calls);
		pruner->calls = call_counts_for(&profile->calls);
		pruner->call_count = profile->calls.len;
		pruner->call_array = profile->calls.at;
	}
	while (pruner->pruned.len < profile->tables.images.len)
		vec_add(&pruner->pruned, 0);
}

/* Returns each call's innermost caller that is not rare, to be freed. For many buckets, two passes
 * over all calls are quicker than following the callers of each. */
static uint32_t *find_all_common(const struct profile *profile, const struct bucket *buckets,
				 size_t count)
{
	const struct call *calls = profile->calls.at;
	scoped(free_pointer) uint64_t *reached = ecalloc(profile->calls.len + 1, sizeof(*reached));
	uint32_t *common = ecalloc(profile->calls.len + 1, sizeof(*common));

	for (size_t i = 0; i < count; i++)
		reached[buckets[i].caller] += buckets[i].count.samples;
	for (size_t call = profile->calls.len; call; call--)
		reached[calls[call - 1].caller] += reached[call];
	for (uint32_t call = 1; call <= profile->calls.len; call++)
		common[call] = reached[call] >= profile->coverage.pruned_below
				       ? call
				       : common[calls[call - 1].caller];
	return common;
}

static void fold_time_step(struct pruner *pruner, struct bucket *buckets, size_t count)
{
	struct profile *profile = pruner->profile;
	struct call_counts *calls = &pruner->calls;
	uint64_t least = profile->coverage.pruned_below;
	scoped(free_pointer) uint32_t *common = count * CALLS_PER_BUCKET >= profile->calls.len
							? find_all_common(profile, buckets, count)
							: NULL;

	prepare(pruner);
	for (size_t i = 0; !common && i < count; i++)
		call_counts_add(calls, buckets[i].caller, buckets[i].count.samples);
	call_counts_sum(calls);
	for (struct bucket *bucket = buckets; bucket < buckets + count; bucket++) {
		if (bucket->count.samples >= least)
			continue;
		bucket->caller = common ? common[bucket->caller]
					: call_counts_nearest_common(calls, bucket->caller, least);
		bucket->location = pruned_location(
			profile, profile->locations.at[bucket->location].image, pruner->pruned.at);
	}
	call_counts_clear(calls);
}

/* Puts the buckets in order of their time steps. Returns where each step's end; free the array. */
static size_t *sort_by_step(struct profile *profile)
{
	size_t *ends = ecalloc(profile->time_steps.len + 1, sizeof(*ends));
	struct bucket *sorted = erealloc(NULL, profile->buckets.len, sizeof(*sorted));

	vec_each(bucket, &profile->buckets)
		ends[bucket->time_step + 1]++;
	for (size_t i = 1; i < profile->time_steps.len; i++)
		ends[i] += ends[i - 1];
	vec_each(bucket, &profile->buckets)
		sorted[ends[bucket->time_step]++] = *bucket;
	free(profile->buckets.at);
	profile->buckets.at = sorted;
	profile->buckets.cap = profile->buckets.len;
	return ends;
}

/* Sums the pruned buckets of one step in a small table, which stays in the CPU's cache. `out` may
 * be `buckets`, or lie before them. Returns how many buckets are left. */
static size_t merge_pruned(const struct profile *profile, const struct bucket *buckets,
			   size_t count, struct bucket *out)
{
	SET(struct bucket) pruned = { 0 };
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		struct bucket key = buckets[i];

		key.count = (struct count){ 0 };
		if (profile->locations.at[key.location].address != PRUNED_ADDRESS)
			out[kept++] = buckets[i];
		else
			count_add(&set_entry(&pruned, &key, count)->count, buckets[i].count);
	}
	vec_each(bucket, &pruned)
		out[kept++] = *bucket;
	set_release(&pruned);
	return kept;
}

/* Prunes the time steps that have a bucket at position `first` or later. */
static void fold(struct pruner *pruner, size_t first)
{
	struct profile *profile = pruner->profile;
	size_t count = profile->buckets.len;

	if (first >= count)
		return;
	scoped(free_pointer) bool *is_due = ecalloc(profile->time_steps.len, sizeof(bool));

	for (size_t i = first; i < count; i++)
		is_due[profile->buckets.at[i].time_step] = true;
	hash_index_release(&profile->buckets.index);
	scoped(free_pointer) size_t *ends = sort_by_step(profile);

	struct bucket *all = profile->buckets.at;
	size_t kept = 0;

	for (size_t step = 0, start = 0; step < profile->time_steps.len; start = ends[step++]) {
		if (is_due[step])
			fold_time_step(pruner, all + start, ends[step] - start);
		kept += merge_pruned(profile, all + start, ends[step] - start, all + kept);
	}
	profile->buckets.len = 0;
	hash_index_reserve(&profile->buckets.index, kept);
	profile_add_buckets(profile, all, kept);
}

static void fold_whole(struct pruner *pruner)
{
	struct bucket *all = pruner->whole.at;
	size_t kept = 0;

	for (size_t first = 0, end = 0; first < pruner->whole.len; first = end) {
		while (end < pruner->whole.len && all[end].time_step == all[first].time_step)
			end++;
		fold_time_step(pruner, all + first, end - first);
		kept += merge_pruned(pruner->profile, all + first, end - first, all + kept);
	}
	pruner->whole.len = kept;
	pruner->is_uneven = false;
}

static size_t count_buckets(const struct pruner *pruner)
{
	return pruner->profile->buckets.len + pruner->whole.len;
}

static size_t budget_of(const struct pruner *pruner, double share)
{
	return pruner->is_off ? 0 : (size_t)((double)pruner->profile->query->max_buckets * share);
}

/* Returns the highest power of two that still spares more than `max` buckets, or 0. No threshold up
 * to it can be enough. */
static uint64_t highest_in_vain(const struct pruner *pruner, size_t max)
{
	size_t by_size[64] = { 0 };
	size_t spared = 0;

	vec_each(bucket, &pruner->profile->buckets)
		by_size[63 - __builtin_clzll(bucket->count.samples | 1)]++;
	vec_each(bucket, &pruner->whole)
		by_size[63 - __builtin_clzll(bucket->count.samples | 1)]++;
	for (size_t bit = ARRAY_LEN(by_size); bit--;) {
		spared += by_size[bit];
		if (spared > max)
			return UINT64_C(1) << bit;
	}
	return 0;
}

static void fit(struct pruner *pruner, double share)
{
	struct profile *profile = pruner->profile;
	uint64_t *least = &profile->coverage.pruned_below;
	size_t max = budget_of(pruner, share);
	uint64_t samples = 0;

	if (!max || (!*least && count_buckets(pruner) <= max))
		return;
	vec_each(bucket, &profile->buckets)
		samples += bucket->count.samples;
	vec_each(bucket, &pruner->whole)
		samples += bucket->count.samples;
	double per_step = (double)samples / MAX((double)profile->time_steps.len * share, 1);
	uint64_t highest = (uint64_t)per_step / NEVER_RARE / 2;

	if (*least)
		fold(pruner, pruner->settled);
	if (pruner->is_uneven)
		fold_whole(pruner);
	while (count_buckets(pruner) > max && (!*least || *least < highest)) {
		uint64_t in_vain = highest_in_vain(pruner, max);

		do
			*least = MAX(*least * 2, 2);
		while (*least <= in_vain && *least < highest);
		fold(pruner, 0);
		fold_whole(pruner);
	}
	pruner->settled = profile->buckets.len;
	pruner->due_at = count_buckets(pruner) + count_buckets(pruner) / 2;
}

void prune_finish(struct pruner *pruner)
{
	struct profile *profile = pruner->profile;

	fit(pruner, 1);
	if (pruner->whole.len) {
		vec_each(bucket, &profile->buckets)
			vec_add(&pruner->whole, *bucket);
		set_release(&profile->buckets);
		profile->buckets.at = TAKE(pruner->whole.at);
		profile->buckets.len = pruner->whole.len;
		profile->buckets.cap = pruner->whole.cap;
	}
	pruner_release(pruner);
}

void prune_if_due(struct pruner *pruner)
{
	double share = pruner->share > 0 ? MAX(pruner->share, LEAST_SHARE) : 1;
	size_t budget = budget_of(pruner, share);

	if (count_buckets(pruner) > MAX(budget + budget / 4, pruner->due_at))
		fit(pruner, share);
}

void prune_add(struct pruner *pruner, struct bucket *buckets, size_t count, bool is_whole_step)
{
	if (is_whole_step && pruner->profile->coverage.pruned_below) {
		fold_time_step(pruner, buckets, count);
		count = merge_pruned(pruner->profile, buckets, count, buckets);
	}
	for (size_t i = 0; is_whole_step && i < count; i++)
		vec_add(&pruner->whole, buckets[i]);
	if (!is_whole_step)
		profile_add_buckets(pruner->profile, buckets, count);
	prune_if_due(pruner);
}
