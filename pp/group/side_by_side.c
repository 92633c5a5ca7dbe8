#include "pp/group/side_by_side.h"

bool profile_ratio(const struct profile *profile, size_t event, struct ratio *out)
{
	struct rated events[MAX_SIDE_BY_SIDE];

	if (!profile_is_side_by_side(profile))
		return false;
	for (size_t i = 0; i < profile->events.len; i++)
		events[i] = (struct rated){ profile_text(profile, profile->events.at[i].name),
					    event_is_time(profile, &profile->events.at[i]) };
	if (!ratio_choose(events, profile->events.len, event, out))
		return false;
	const struct event_total *own = &profile->events.at[event];
	const struct event_total *base = &profile->events.at[out->base];

	out->factor *= (double)power_of_ten(own->dropped_from_weights) /
		       (double)power_of_ten(base->dropped_from_weights);
	/* Counts that cover different times cannot be compared. */
	return own->covered == base->covered;
}

double spread_ratio(const struct spread *spread, size_t event, const struct ratio *ratio)
{
	return ratio_of(ratio, (double)spread->of[event].weight,
			(double)spread->of[ratio->base].weight);
}

/* Returns the position of the row's combination of key values. A new one gets the next position. */
static uint32_t position_of(struct side_by_side *side_by_side, const struct group *row)
{
	size_t count = side_by_side->keys->len;
	uint64_t *key = side_by_side->values + side_by_side->spreads.len * count;

	for (size_t i = 1; i < count; i++)
		key[i] = key_only_informs(side_by_side->keys->at[i]) ? 0 : row->values[i];
	return hash_index_find_or_add(&side_by_side->index, side_by_side->values,
				      count * sizeof(*key), key, count * sizeof(*key));
}

void side_by_side_build(const struct profile *profile, const struct groups *groups,
			struct side_by_side *out)
{
	out->keys = groups->keys;
	out->values = ecalloc(groups->len + 1, groups->keys->len * sizeof(*out->values));
	vec_each(group, groups) {
		uint32_t position = position_of(out, group);

		if (position == out->spreads.len)
			vec_add(&out->spreads, { 0 });
		out->spreads.at[position].of[group->event - profile->events.at] = group->count;
	}
}

const struct spread *side_by_side_of(struct side_by_side *side_by_side, const struct group *row)
{
	return &side_by_side->spreads.at[position_of(side_by_side, row)];
}

static int hottest_first(const void *left, const void *right)
{
	const struct group *a = left;
	const struct group *b = right;

	return spread_compare(a->spread, b->spread) ?: COMPARE(a->spread, b->spread);
}

void side_by_side_fold(struct side_by_side *side_by_side, struct groups *rows)
{
	scoped(free_pointer) bool *seen = ecalloc(side_by_side->spreads.len, sizeof(bool));
	size_t kept = 0;

	vec_each(row, rows) {
		row->spread = side_by_side_of(side_by_side, row);
		if (!seen[row->spread - side_by_side->spreads.at])
			rows->at[kept++] = *row;
		seen[row->spread - side_by_side->spreads.at] = true;
	}
	rows->len = kept;
	vec_sort(rows, hottest_first);
}

void side_by_side_release(struct side_by_side *side_by_side)
{
	free(TAKE(side_by_side->values));
	vec_release(&side_by_side->spreads);
	hash_index_release(&side_by_side->index);
}
