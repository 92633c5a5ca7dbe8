#include "pp/group/side_by_side.h"

void spread_add(struct spread *sum, const struct spread *more)
{
	for (size_t i = 0; i < MOST_ABREAST; i++)
		count_add(&sum->of[i], more->of[i]);
}

uint64_t spread_samples(const struct spread *spread)
{
	uint64_t samples = 0;

	for (size_t i = 0; i < MOST_ABREAST; i++)
		samples += spread->of[i].samples;
	return samples;
}

int spread_compare(const struct spread *a, const struct spread *b)
{
	int order = 0;

	for (size_t i = 0; !order && i < MOST_ABREAST; i++)
		order = count_compare(a->of[i], b->of[i]);
	return order;
}

bool profile_ratio(const struct profile *profile, size_t event, struct ratio *out)
{
	struct rated events[MOST_ABREAST];

	if (!profile_is_abreast(profile))
		return false;
	for (size_t i = 0; i < profile->events.len; i++)
		events[i] = (struct rated){ profile_text(profile, profile->events.at[i].name),
					    event_is_time(profile, &profile->events.at[i]) };
	/* Counts from different times say nothing of each other. */
	return ratio_choose(events, profile->events.len, event, out) &&
	       profile->events.at[event].covered == profile->events.at[out->base].covered;
}

double spread_ratio(const struct spread *spread, size_t event, const struct ratio *ratio)
{
	return ratio_of(ratio, (double)spread->of[event].weight,
			(double)spread->of[ratio->base].weight);
}

/* A new combination gets the next position. */
static uint32_t place_of(struct abreast *abreast, const struct group *row)
{
	size_t count = abreast->keys->len;
	uint64_t *key = abreast->values + abreast->spreads.len * count;

	for (size_t i = 1; i < count; i++)
		key[i] = key_only_informs(abreast->keys->at[i]) ? 0 : row->values[i];
	return hash_index_place(&abreast->index, abreast->values, count * sizeof(*key), key,
				count * sizeof(*key));
}

void abreast_build(const struct profile *profile, const struct groups *groups, struct abreast *out)
{
	out->keys = groups->keys;
	out->values = ecalloc(groups->len + 1, groups->keys->len * sizeof(*out->values));
	vec_each(group, groups) {
		uint32_t place = place_of(out, group);

		if (place == out->spreads.len)
			vec_add(&out->spreads, { 0 });
		out->spreads.at[place].of[group->event - profile->events.at] = group->count;
	}
}

const struct spread *abreast_of(struct abreast *abreast, const struct group *row)
{
	return &abreast->spreads.at[place_of(abreast, row)];
}

static int hottest_first(const void *left, const void *right)
{
	const struct group *a = left;
	const struct group *b = right;
	int order = spread_compare(a->spread, b->spread);

	return order ? order : COMPARE(a->spread, b->spread);
}

void abreast_fold(struct abreast *abreast, struct groups *rows)
{
	scoped(free_pointer) bool *seen = ecalloc(abreast->spreads.len, sizeof(bool));
	size_t kept = 0;

	vec_each(row, rows) {
		row->spread = abreast_of(abreast, row);
		if (!seen[row->spread - abreast->spreads.at])
			rows->at[kept++] = *row;
		seen[row->spread - abreast->spreads.at] = true;
	}
	rows->len = kept;
	vec_sort(rows, hottest_first);
}

void abreast_release(struct abreast *abreast)
{
	free(TAKE(abreast->values));
	vec_release(&abreast->spreads);
	hash_index_release(&abreast->index);
}
