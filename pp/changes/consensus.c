#include "pp/changes/consensus.h"

#include "pp/changes/crowding.h"

#define LAG 4
#define BINS 2000
#define BIN_WIDTH 0.01
/* QUIET_PART of a normal distribution lies within QUIET_REACH standard deviations. The fraction is
 * small so that it excludes the differences that bursts and steps cause. */
#define QUIET_PART 0.3
#define QUIET_REACH 0.3853
#define SLACK 0.2 /* the error of the estimate in a short, calm history */
#define MOVES_MORE 1.5

/* Returns the variance of the larger shares between points LAG apart, as a multiple of the variance
 * that sampling causes. It pools all series, because one series has too few points. */
static double measure_restlessness(const struct series *all, size_t count, double least)
{
	scoped(free_pointer) double *bins = ecalloc(BINS, sizeof(*bins));
	double total = 0;
	size_t bin = 0;

	for (const struct series *series = all; series < all + count; series++) {
		for (size_t i = LAG; i < series->count; i++) {
			double now = series->shares[i];
			double then = series->shares[i - LAG];
			double weight = (now + then) / 2 * (1 - (now + then) / 2);
			double noise =
				sqrt(1 / series->samples[i] + 1 / series->samples[i - LAG]) / 2;

			if (weight < least)
				continue;
			bins[(size_t)MIN(fabs(angle(now) - angle(then)) / noise / BIN_WIDTH,
					 BINS - 1)] += weight;
			total += weight;
		}
	}
	double below = bins[0];

	while (below < QUIET_PART * total)
		below += bins[++bin];
	return MAX(pow((double)bin * BIN_WIDTH / QUIET_REACH, 2) - SLACK, 1);
}

static bool are_together(const struct step_in_series *a, const struct step_in_series *b)
{
	return a->at <= b->at + SAME_SHIFT && b->at <= a->at + SAME_SHIFT;
}

static double mean(const double *shares, size_t from, size_t to)
{
	double sum = 0;

	for (size_t i = from; i < to; i++)
		sum += shares[i];
	return sum / (double)(to - from);
}

/* Whether the step only makes room for another share, which moves far more but has no step
 * there. */
static bool is_passive(const struct series *all, size_t count, const struct steps *steps,
		       const struct step_in_series *step, double *scratch)
{
	double far_more = MOVES_MORE * fabs(angle(step->after) - angle(step->before));
	bool is_found = false;

	for (size_t other = 0; other < count; other++) {
		const double *shares = all[other].shares;

		if (fabs(angle(mean(shares, step->at, step->to)) -
			 angle(mean(shares, step->from, step->at))) < far_more ||
		    fabs(angle(level_of(shares, step->at, step->to, scratch)) -
			 angle(level_of(shares, step->from, step->at, scratch))) < far_more)
			continue;
		vec_each(its, steps) {
			if (its->series == other && are_together(its, step))
				return false;
		}
		is_found = true;
	}
	return is_found;
}

static int surest_first(const void *left, const void *right)
{
	const struct step_in_series *a = left;
	const struct step_in_series *b = right;

	return COMPARE(b->deviations, a->deviations) ?: COMPARE(a->series, b->series);
}

static int by_point(const void *left, const void *right)
{
	return COMPARE(((const struct step_in_series *)left)->at,
		       ((const struct step_in_series *)right)->at);
}

static void list_steps(struct series *all, size_t count, double least, struct steps *out)
{
	double restlessness = measure_restlessness(all, count, least);

	for (size_t i = 0, known = 0; i < count; i++) {
		all[i].restlessness = restlessness;
		steps_find(&all[i], least, out);
		while (known < out->len)
			out->at[known++].series = i;
	}
	vec_sort(out, surest_first);
}

/* Whether two steps are two estimates of the time of the same step. */
static bool are_rivals(const struct step_in_series *a, const struct step_in_series *b)
{
	return a->series == b->series && (a->after > a->before) == (b->after > b->before) &&
	       a->from < b->at && b->at < a->to && b->from < a->at && a->at < b->to;
}

static bool is_known(const struct steps *known, const struct step_in_series *step)
{
	vec_each(other, known) {
		if (are_together(other, step) || are_rivals(other, step))
			return true;
	}
	return false;
}

/* Adds the steps that are hidden by bursts and cycles in other functions. */
static void add_hidden(const struct series *all, size_t count, double least, double *scratch,
		       struct steps *out)
{
	scoped(free_pointer) struct series *bare = ecalloc(count, sizeof(*bare));
	double calm = crowding_remove(all, count, bare);
	scoped(vec_free) struct steps steps = { 0 };

	if (calm)
		list_steps(bare, count, least / calm, &steps);
	vec_each(step, &steps) {
		const double *shares = all[step->series].shares;

		step->before = level_of(shares, step->from, step->at, scratch);
		step->after = level_of(shares, step->at, step->to, scratch);
		if (!is_known(out, step))
			vec_add(out, *step);
	}
	for (size_t i = 0; i < count; i++) {
		free((void *)bare[i].shares);
		free((void *)bare[i].samples);
	}
}

void consensus_find(struct series *all, size_t count, double least, struct steps *out)
{
	scoped(free_pointer) double *scratch = ecalloc(all->count, sizeof(*scratch));
	scoped(vec_free) struct steps steps = { 0 };

	add_hidden(all, count, least, scratch, out);
	list_steps(all, count, least, &steps);
	vec_each(step, &steps) {
		if (!is_known(out, step) &&
		    (all->has_cause[step->at] || !is_passive(all, count, &steps, step, scratch)))
			vec_add(out, *step);
	}
	vec_sort(out, by_point);
	for (size_t i = 1; i < out->len; i++) {
		out->at[i].from = MAX(out->at[i].from, out->at[i - 1].at);
		out->at[i - 1].to = MIN(out->at[i - 1].to, out->at[i].at);
	}
}
