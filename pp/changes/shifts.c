#include "pp/changes/shifts.h"

#include "libbase/clock.h"
#include "pp/changes/consensus.h"
#include "pp/group/group.h"
#include "pp/query/step.h"

#define MAX_BUCKETS 1000000

#define EARLIER_STEPS 60 /* how far before the range the baseline reaches */
#define LONGEST_SIDE 180 /* the most points of a side whose stacks are read */
#define MOVED 4.0	 /* a cost has moved if it changed by this many standard deviations */
#define LASTING 0.5	 /* the fraction of a move that must also show in the medians */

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

static void list_shifts(struct shifts *shifts, double least, int64_t since)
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
	vec_each(step, &steps) {
		if (trends->points.at[step->at].end > since)
			vec_add(&shifts->list, { .lead = notable.at[step->series], .step = *step });
	}
	vec_each(each, &series)
		free((void *)each->shares);
}

static double rank_of_move(double before, double after)
{
	return (after - before) * (after > before ? GAINS_FIRST : -1);
}

static struct mover measure(const struct shifts *shifts, const struct shift *shift,
			    const struct count counts[SIDES], const int64_t covered[SIDES])
{
	struct mover mover = { 0 };
	double rates[SIDES];

	for (enum side side = 0; side < SIDES; side++) {
		mover.counts[side] = counts[side];
		mover.percent[side] = count_percent(counts[side], shift->all.counts[side]);
		mover.cores[side] = group_cores(&(struct group){ .count = counts[side],
								 .event = shifts->profile.events.at,
								 .covered = covered[side] });
		rates[side] = (double)counts[side].weight / (double)MAX(covered[side], 1);
	}
	mover.rank = rank_of_move(rates[SIDE_BASE], rates[SIDE_NEW]);
	return mover;
}

static void sum_sides(const struct trends *trends, const struct trend *trend,
		      const struct step_in_series *step, struct count out[SIDES])
{
	out[SIDE_BASE] = trend_sum(trends, trend, step->from, step->at);
	out[SIDE_NEW] = trend_sum(trends, trend, step->at, step->to);
}

/* Whether the mover's own cost changed, by more than chance and by `least` of all that ran. Its
 * share may have changed only because others came or went. */
static bool has_moved(const struct shift *shift, const struct mover *mover,
		      const int64_t covered[SIDES], double least)
{
	struct count all = shift->all.counts[SIDE_BASE];
	double roots[SIDES];
	double variance = 0;
	double lightest = INFINITY;

	count_add(&all, shift->all.counts[SIDE_NEW]);
	for (enum side side = 0; side < SIDES; side++) {
		double time = (double)MAX(covered[side], 1);

		roots[side] = sqrt((double)mover->counts[side].weight / time);
		variance += (double)all.weight / (double)MAX(all.samples, 1) / (4 * time);
		lightest = MIN(lightest, (double)shift->all.counts[side].weight / time);
	}
	return fabs(roots[SIDE_NEW] - roots[SIDE_BASE]) >= MOVED * sqrt(variance) &&
	       mover->rank >= least * lightest;
}

/* Lowers the rank of a mover that only had a few bursts, which move a mean but not a median. */
static void discount_bursts(const struct trends *trends, const struct step_in_series *step,
			    struct mover *mover)
{
	scoped(free_pointer) double *rates = trend_shares(trends, mover->trend);
	scoped(free_pointer) double *scratch = ecalloc(trends->points.len, sizeof(double));

	for (size_t i = step->from; i < step->to; i++)
		rates[i] *= (double)trends->points.at[i].count.weight /
			    (double)MAX(trends->points.at[i].covered, 1);
	double lasting = rank_of_move(level_of(rates, step->from, step->at, scratch),
				      level_of(rates, step->at, step->to, scratch));

	if (lasting < LASTING * mover->rank)
		mover->rank = lasting;
}

static int most_responsible_first(const void *left, const void *right)
{
	const struct mover *a = left;
	const struct mover *b = right;

	return COMPARE(a->trend->kind, b->trend->kind) ?: COMPARE(b->is_subjects, a->is_subjects) ?: COMPARE(b->rank, a->rank) ?: COMPARE(a->trend, b->trend);
}

/* Returns the sides of a shift, each of at most `longest` points. */
static struct sides sides_of(const struct shifts *shifts, const struct shift *shift, size_t longest)
{
	const struct point *points = shifts->trends.points.at;
	const struct step_in_series *step = &shift->step;

	return (struct sides){
		{ points[step->at - MIN(step->at - step->from, longest)].start, shift->time },
		{ shift->time, points[step->at + MIN(step->to - step->at, longest) - 1].end }
	};
}

static void describe(const struct shifts *shifts, const uint32_t *owners, struct shift *shift,
		     double least)
{
	const struct trends *trends = &shifts->trends;
	const struct point *points = trends->points.at;
	const struct step_in_series *step = &shift->step;
	int64_t covered[SIDES] = { 0 };
	struct subject subject = { 0 };

	shift->since = points[step->from].start;
	shift->time = points[step->at].start;
	shift->until = points[step->to - 1].end;
	for (size_t i = step->from; i < step->to; i++)
		covered[i >= step->at] += points[i].covered;
	sum_sides(trends, NULL, step, shift->all.counts);
	shift->all = measure(shifts, shift, shift->all.counts, covered);
	struct sides sides = sides_of(shifts, shift, SIZE_MAX);

	subject_find(&shifts->profile, trends, owners, &sides, &subject);
	shift->service = subject.service;
	shift->subject = measure(shifts, shift, subject.counts, covered);
	happenings_copy_concerning(&shifts->happenings, &shifts->profile, owners, shift->service,
				   points[step->at - MIN(step->at, SAME_SHIFT)].start,
				   points[MIN(step->at + 1, step->to - 1)].end, &shift->happenings);
	vec_each(trend, &trends->list) {
		struct count counts[SIDES];

		sum_sides(trends, trend, step, counts);
		struct mover mover = measure(shifts, shift, counts, covered);

		if (!has_moved(shift, &mover, covered, least / 4))
			continue;
		mover.trend = trend;
		mover.is_subjects =
			trend->kind == TREND_APP
				? streq(strpool_get(&trends->names, trend->name),
					services_text(
						&shifts->services,
						shifts->services.list.at[shift->service].name))
				: fabs(subject.changes[trend - trends->list.at]) > mover.rank / 2;
		discount_bursts(trends, step, &mover);
		vec_add(&shift->movers, mover);
	}
	vec_sort(&shift->movers, most_responsible_first);
	free(subject.changes);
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

/* Returns where the baseline of a range begins. */
static int64_t earlier_start(const struct profile *overview)
{
	const struct coverage *coverage = &overview->coverage;
	int64_t step =
		MAX(overview->query->step, coverage->host_time / (int64_t)MAX(coverage->slices, 1));

	return coverage->slices ? coverage->start - EARLIER_STEPS * MIN(step, DAY)
				: overview->query->selection.range.since;
}

/* A fleet's step has so many samples that nearly every function is in it, and fetching them all
 * takes long. Finds how few samples a function may have in each service, and still stay below half
 * of the `least` share of an average step. */
static struct error *find_negligible(const struct profile *overview, struct symbolizer *symbolizer,
				     double least, uint64_t *out)
{
	scoped(profile_release) struct profile services = { 0 };
	struct query query = *overview->query;
	int64_t span = MAX(overview->coverage.end - overview->coverage.start, query.step);

	query.needs = (struct needs){ .keys = SERVICE_KEYS };
	TRY(query_run(&query, symbolizer, &services));
	double per_step = (double)profile_samples(&services) * (double)query.step / (double)span;

	*out = (uint64_t)(per_step * least / 2 / (double)MAX(services.tables.contexts.len, 1));
	return NULL;
}

struct error *shifts_find(const struct profile *overview, struct symbolizer *symbolizer,
			  double least, struct shifts *out)
{
	int64_t since = overview->query->selection.range.since;

	out->query = *overview->query;
	out->query.needs = (struct needs){ .keys = HAPPENINGS_KEYS | BY_SYMBOL };
	out->query.max_buckets = MAX_BUCKETS;
	out->query.selection.range.since = MIN(since, earlier_start(overview));
	if (overview->coverage.hosts > 1)
		TRY(find_negligible(overview, symbolizer, least / 100, &out->query.negligible));
	TRY(query_run(&out->query, symbolizer, &out->profile));
	out->query.negligible = 0; /* later queries have other steps */
	out->asked = &out->profile;
	if (out->query.selection.range.since != since) {
		out->own_query = *overview->query;
		out->own_query.needs = (struct needs){ 0 };
		out->asked = &out->own_totals;
		TRY(query_run(&out->own_query, symbolizer, &out->own_totals));
	}
	happenings_find(&out->profile, &out->happenings);
	trends_build(&out->profile, &out->trends);
	if (!out->profile.buckets.len)
		return NULL;
	scoped(free_pointer) uint32_t *owners = services_of_contexts(&out->services, &out->profile);

	list_shifts(out, least / 100, since);
	vec_each(shift, &out->list) {
		describe(out, owners, shift, least / 100);
		if (out->query.step > MILLISECOND && overview->coverage.hosts <= 1)
			TRY(refine(symbolizer, out, shift));
		struct sides sides = sides_of(out, shift, LONGEST_SIDE);

		TRY(culprit_find(&out->query, &out->services, shift->service, &sides, CULPRIT_MOVED,
				 symbolizer, &shift->culprit));
	}
	return NULL;
}

void shifts_release(struct shifts *shifts)
{
	vec_each(shift, &shifts->list) {
		vec_release(&shift->movers);
		culprit_release(&shift->culprit);
		happenings_release(&shift->happenings);
	}
	vec_release(&shifts->list);
	happenings_release(&shifts->happenings);
	services_release(&shifts->services);
	trends_release(&shifts->trends);
	profile_release(&shifts->profile);
	profile_release(&shifts->own_totals);
}
