#include "pp/changes/culprit.h"

#include "pp/changes/series.h"
#include "pp/query/run.h"

static double rank_of_row(const struct difference *row)
{
	return rank_of_move(row->percent[SIDE_BASE] / 100, row->percent[SIDE_NEW] / 100);
}

/* Whether a row lost share mostly because others grew, while its own cost stayed. */
static bool was_crowded_out(const struct difference *row, const struct profile *profiles[SIDES])
{
	double rates[SIDES];

	if (row->percent[SIDE_NEW] >= row->percent[SIDE_BASE])
		return false;
	for (enum side side = 0; side < SIDES; side++)
		rates[side] = (double)row->counts[side].weight /
			      (double)MAX(profiles[side]->coverage.covered, 1);
	return 2 * rates[SIDE_NEW] >
	       rates[SIDE_BASE] * (1 + row->percent[SIDE_NEW] / row->percent[SIDE_BASE]);
}

static struct error *load_side(struct query *query, int64_t since, int64_t until,
			       struct symbolizer *symbolizer, struct profile *out)
{
	struct db_range *range = &query->selection.range;

	query->needs = (struct needs){ .keys = BY_SYMBOL };
	query->max_buckets = 0;
	query->selection.frames = FRAMES_LANGUAGE;
	range->since = MAX(range->since, since);
	range->until = MIN(range->until, until);
	return query_run(query, symbolizer, out);
}

struct error *culprit_find(const struct query *query, struct symbolizer *symbolizer,
			   const int64_t bounds[SIDES + 1], struct culprit *out)
{
	struct query queries[SIDES] = { *query, *query };
	scoped(profile_release) struct profile before = { 0 };
	scoped(profile_release) struct profile after = { 0 };
	scoped(comparison_release) struct comparison comparison = { 0 };
	const struct profile *profiles[SIDES] = { &before, &after };
	struct key_list keys = { 0 };

	TRY(keys_parse("symbol", &keys));
	TRY(load_side(&queries[SIDE_BASE], bounds[0], bounds[1], symbolizer, &before));
	TRY(load_side(&queries[SIDE_NEW], bounds[1], bounds[2], symbolizer, &after));
	if (failed(compare_profiles(profiles, &keys, &comparison)))
		return NULL; /* one side has no samples */
	const struct difference *first = NULL;

	vec_each(row, &comparison.rows) {
		if (!was_crowded_out(row, profiles) &&
		    (!first || rank_of_row(row) > rank_of_row(first)))
			first = row;
	}
	if (first && first->source && first->values[1] &&
	    (first->share.low > 0 || first->share.high < 0))
		*out = (struct culprit){ estrdup(first->values[1]),
					 estrdup(first->source),
					 { first->percent[SIDE_BASE], first->percent[SIDE_NEW] } };
	return NULL;
}

void culprit_release(struct culprit *culprit)
{
	free(TAKE(culprit->name));
	free(TAKE(culprit->file));
}
