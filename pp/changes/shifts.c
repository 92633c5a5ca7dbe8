#include "pp/changes/shifts.h"

#include "libbase/clock.h"
#include "pp/changes/consensus.h"
#include "pp/group/group.h"
#include "pp/profile/language.h"
#include "pp/query/step.h"

#define MAX_BUCKETS 1000000
#define MOVED 4.0   /* a share has moved if it changed by this many standard deviations */
#define LASTING 0.5 /* the fraction of a move that must also show in the medians */

/* Returns a flag for each point: whether a deploy, a reboot or a mark could explain a step there.
 * The caller frees the array. */
static bool *find_causes(const struct shifts *shifts)
{
	const struct point *points = shifts->trends.points.at;
	size_t count = shifts->trends.points.len;
	bool *has_cause = ecalloc(count, sizeof(bool));

	vec_each(happening, &shifts->happenings) {
		enum happening_kind kind = happening->kind;

		if (kind != HAPPENED_REPLACED && kind != HAPPENED_KERNEL &&
		    kind != HAPPENED_REBOOT && kind != HAPPENED_MARK)
			continue;
		for (size_t i = 1; i < count; i++)
			has_cause[i] |= points[i - 1].start <= happening->end &&
					points[i].end >= happening->start;
	}
	return has_cause;
}

static void list_shifts(struct shifts *shifts, double least)
{
	const struct trends *trends = &shifts->trends;
	size_t count = trends->points.len;
	scoped(free_pointer) double *samples = ecalloc(count, sizeof(double));
	scoped(free_pointer) bool *has_cause = find_causes(shifts);
	scoped(vec_free) VEC(struct series) series = { 0 };
	scoped(vec_free) VEC(const struct trend *) notable = { 0 };
	scoped(vec_free) struct steps steps = { 0 };

	for (size_t i = 0; i < count; i++)
		samples[i] = (double)MAX(trends->points.at[i].count.samples, 1);
	vec_each(trend, &trends->list) {
		size_t points = 0;

		for (size_t i = trend->first; i < trend->end; i++)
			points += trend_count_percent(trends, &trends->counts.at[i]) >= 100 * least;
		if (points < SHORTEST_LEVEL - 1)
			continue;
		vec_add(&notable, trend);
		vec_add(&series, { count, trend_shares(trends, trend), samples, has_cause,
				   trend->kind == TREND_FUNCTION, 1 });
	}
	if (notable.len)
		consensus_find(series.at, series.len, least, &steps);
	vec_each(step, &steps)
		vec_add(&shifts->list, { .lead = notable.at[step->series], .step = *step });
	vec_each(each, &series)
		free((void *)each->shares);
}

static struct mover measure(const struct shifts *shifts, const struct shift *shift,
			    const struct trend *trend, const int64_t covered[SIDES])
{
	const size_t bounds[] = { shift->step.from, shift->step.at, shift->step.to };
	struct mover mover = { .trend = trend };

	for (enum side side = 0; side < SIDES; side++) {
		struct count count =
			trend_sum(&shifts->trends, trend, bounds[side], bounds[side + 1]);

		mover.counts[side] = count;
		mover.percent[side] = trend ? count_percent(count, shift->all.counts[side]) : 100;
		mover.cores[side] = group_cores(&(struct group){ .count = count,
								 .event = shifts->profile.events.at,
								 .covered = covered[side] });
	}
	mover.rank = rank_of_move(mover.percent[SIDE_BASE] / 100, mover.percent[SIDE_NEW] / 100);
	return mover;
}

/* Lowers the rank of a mover that only had a few bursts, which move a mean but not a median. */
static void discount_bursts(const struct trends *trends, const struct step_in_series *step,
			    struct mover *mover)
{
	scoped(free_pointer) double *shares = trend_shares(trends, mover->trend);
	scoped(free_pointer) double *scratch = ecalloc(trends->points.len, sizeof(double));
	double lasting = rank_of_move(level_of(shares, step->from, step->at, scratch),
				      level_of(shares, step->at, step->to, scratch));

	if (lasting < LASTING * mover->rank)
		mover->rank = lasting;
}

static int most_responsible_first(const void *left, const void *right)
{
	const struct mover *a = left;
	const struct mover *b = right;

	return COMPARE(a->trend->kind, b->trend->kind) ?: COMPARE(b->rank, a->rank) ?: COMPARE(a->trend, b->trend);
}

static void describe(const struct shifts *shifts, struct shift *shift, double least)
{
	const struct point *points = shifts->trends.points.at;
	const struct step_in_series *step = &shift->step;
	int64_t covered[SIDES] = { 0 };

	shift->since = points[step->from].start;
	shift->time = points[step->at].start;
	shift->until = points[step->to - 1].end;
	shift->near_since = points[step->at - MIN(step->at, SAME_SHIFT)].start;
	shift->near_until = points[MIN(step->at + 1, step->to - 1)].end;
	for (size_t i = step->from; i < step->to; i++)
		covered[i >= step->at] += points[i].covered;
	shift->all = measure(shifts, shift, NULL, covered);
	double noise = sqrt(1 / (double)MAX(shift->all.counts[SIDE_BASE].samples, 1) +
			    1 / (double)MAX(shift->all.counts[SIDE_NEW].samples, 1)) /
		       2;

	vec_each(trend, &shifts->trends.list) {
		struct mover mover = measure(shifts, shift, trend, covered);

		if (trend != shift->lead &&
		    (mover.rank < MOVED * noise ||
		     fabs(mover.percent[SIDE_NEW] - mover.percent[SIDE_BASE]) < least / 4))
			continue;
		discount_bursts(&shifts->trends, step, &mover);
		vec_add(&shift->movers, mover);
	}
	vec_sort(&shift->movers, most_responsible_first);
}

/* Finds the time of a shift more exactly. Over a long range, a point covers many slices, so this
 * queries the slices around the shift one by one. */
static struct error *refine(struct symbolizer *symbolizer, const struct shifts *shifts,
			    struct shift *shift)
{
	const struct point *at = &shifts->trends.points.at[shift->step.at];
	const char *name = strpool_get(&shifts->trends.names, shift->lead->name);
	const char *script = strpool_get(&shifts->trends.names, shift->lead->script);
	struct query query = shifts->query;
	scoped(profile_release) struct profile near = { 0 };
	scoped(trends_release) struct trends trends = { 0 };
	struct step_in_series step = { .before = shift->step.before, .after = shift->step.after };

	query.step = MILLISECOND;
	query.selection.range.since = MAX(query.selection.range.since, at[-2].start);
	query.selection.range.until = MIN(query.selection.range.until, at[1].end);
	TRY(query_run(&query, symbolizer, &near));
	trends_build(&near, &trends);
	step.to = trends.points.len;
	vec_each(trend, &trends.list) {
		if (trend->kind != shift->lead->kind ||
		    !streq(strpool_get(&trends.names, trend->name), name) ||
		    !streq(strpool_get(&trends.names, trend->script), script))
			continue;
		scoped(free_pointer) double *shares = trend_shares(&trends, trend);

		step_locate(shares, &step);
		shift->time = step.at ? trends.points.at[step.at].start : shift->time;
	}
	return NULL;
}

/* Whether the samples of a language's functions may lie in native code that they called. */
static bool hides_culprits(const struct profile *profile)
{
	const struct selection *selection = &profile->query->selection;

	return selection->frames == FRAMES_ALL && !selection->images.len &&
	       !selection->symbols.len && !selection->build_ids.len &&
	       profile_has_language(profile);
}

struct error *shifts_find(const struct profile *overview, struct symbolizer *symbolizer,
			  double least, struct shifts *out)
{
	out->query = *overview->query;
	out->query.needs = (struct needs){ .keys = HAPPENINGS_KEYS | BY_SYMBOL };
	out->query.max_buckets = MAX_BUCKETS;
	TRY(query_run(&out->query, symbolizer, &out->profile));
	happenings_find(&out->profile, &out->happenings);
	trends_build(&out->profile, &out->trends);
	if (!out->profile.buckets.len)
		return NULL;
	list_shifts(out, least / 100);
	vec_each(shift, &out->list) {
		describe(out, shift, least);
		if (out->query.step > MILLISECOND && overview->coverage.hosts <= 1)
			TRY(refine(symbolizer, out, shift));
		if (hides_culprits(&out->profile))
			TRY(culprit_find(&out->query, symbolizer,
					 (int64_t[]){ shift->since, shift->time, shift->until },
					 &shift->culprit));
	}
	return NULL;
}

bool shift_is_near(const struct shift *shift, const struct happening *happening)
{
	return happening->end >= shift->near_since && happening->start < shift->near_until;
}

void shifts_release(struct shifts *shifts)
{
	vec_each(shift, &shifts->list) {
		vec_release(&shift->movers);
		culprit_release(&shift->culprit);
	}
	vec_release(&shifts->list);
	happenings_release(&shifts->happenings);
	trends_release(&shifts->trends);
	profile_release(&shifts->profile);
}
