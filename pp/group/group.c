#include "pp/group/group.h"

#include "libbase/clock.h"
#include "pp/group/spread.h"

struct ordering {
	const struct profile *profile;
	const struct key_list *keys;
	size_t first;
	bool by_count;
};

static int compare_values(const struct profile *profile, const struct key *key, uint64_t a,
			  uint64_t b)
{
	if (a != b && (key->type == KEY_TEXT || key->type == KEY_PATH || key->type == KEY_LIST))
		return strcmp(profile_text(profile, (uint32_t)a),
			      profile_text(profile, (uint32_t)b));
	return COMPARE(a, b);
}

int group_compare_values(const struct profile *profile, const struct key_list *keys,
			 const struct group *a, const struct group *b)
{
	int order = 0;

	for (size_t i = 0; !order && i < keys->len; i++)
		order = compare_values(profile, keys->at[i], a->values[i], b->values[i]);
	return order;
}

static int compare_groups(const void *left, const void *right, void *context)
{
	const struct group *a = left;
	const struct group *b = right;
	const struct ordering *by = context;
	int order = a->spread ? 0 : COMPARE(a->event, b->event);

	if (!order && !by->by_count)
		order = compare_values(by->profile, by->keys->at[by->first], a->values[by->first],
				       b->values[by->first]);
	if (!order)
		order = a->spread ? spread_compare(a->spread, b->spread)
				  : count_compare(a->count, b->count);
	return order ?: group_compare_values(by->profile, by->keys, a, b);
}

static void sort(struct groups *groups, struct ordering by)
{
	if (groups->len)
		qsort_r(groups->at, groups->len, sizeof(*groups->at), compare_groups, &by);
}

void groups_sort_by_key(const struct profile *profile, struct groups *groups, size_t key)
{
	sort(groups, (struct ordering){ profile, groups->keys, key, false });
}

struct group group_for(const struct profile *profile, const struct key_list *keys,
		       const struct bucket *bucket)
{
	const struct event_total *event =
		profile_event(profile, bucket_context(profile, bucket)->event);
	struct group group = { .event = event, .covered = event->covered };

	if (keys_mask(keys) & (BY_TIME | BY_HOST))
		group.covered = profile->time_steps.at[bucket->time_step].covered;
	return group;
}

void groups_build(const struct profile *profile, const struct key_list *keys, struct groups *out)
{
	scoped(hash_index_release) struct hash_index index = { 0 };

	size_t width = keys->len * sizeof(uint64_t);
	scoped(free_pointer) uint64_t *informing =
		ecalloc(profile->buckets.len, sizeof(*informing));
	size_t informer = 0;

	for (size_t i = 0; i < keys->len; i++)
		informer = key_only_informs(keys->at[i]) ? i : informer;
	out->keys = keys;
	out->values = ecalloc(profile->buckets.len, width);
	vec_each(bucket, &profile->buckets) {
		uint64_t *values = out->values + out->len * keys->len;

		for (size_t i = 0; i < keys->len; i++)
			values[i] = i && i == informer ? 0 : keys->at[i]->get(profile, bucket);
		uint32_t group = hash_index_find_or_add(&index, out->values, width, values, width);

		if (group == out->len)
			vec_add(out, group_for(profile, keys, bucket))->values = values;
		count_add(&out->at[group].count, bucket->count);
		if (informer && !informing[group])
			informing[group] = keys->at[informer]->get(profile, bucket);
	}
	for (size_t i = 0; informer && i < out->len; i++)
		out->values[i * keys->len + informer] = informing[i];
	sort(out, (struct ordering){ profile, keys, 0, true });
}

void groups_trim(struct groups *groups, double threshold, uint64_t limit)
{
	uint32_t event = 0;
	uint64_t rank = 0;
	size_t kept = 0;

	vec_each(group, groups) {
		rank = group->event->name == event ? rank + 1 : 1;
		event = group->event->name;
		if ((!limit || rank <= limit) &&
		    count_percent(group->count, group->event->selected) >= threshold)
			groups->at[kept++] = *group;
	}
	groups->len = kept;
}

void groups_release(struct groups *groups)
{
	vec_release(groups);
	free(TAKE(groups->values));
}

double group_cpu_seconds(const struct group *group)
{
	if (!group->event->cpu_ns)
		return -1;
	return count_percent(group->count, group->event->all) / 100 * (double)group->event->cpu_ns *
	       (double)power_of_ten(group->event->dropped_from_times) / SECOND;
}

double group_cores(const struct group *group)
{
	double seconds = group_cpu_seconds(group);

	return seconds < 0 || group->covered <= 0 ? -1 : seconds * SECOND / (double)group->covered;
}
