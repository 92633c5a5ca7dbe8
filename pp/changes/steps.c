#include "pp/changes/steps.h"

#include "pp/changes/recurrence.h"

#define SMOOTHING 5	  /* the width of the running median, in points */
#define WORTH_A_CUT 4.5	  /* standard deviations needed to cut a series in two */
#define BEYOND_CHANCE 6.0 /* standard deviations needed to report a step */
#define MAX_EXAMINED 32
/* The minimum steadiness of a step's two levels. A straight slope scores 30. */
#define STEADY 45
#define STEADY_WITH_CAUSE 20
/* Variance beyond that of sampling is assumed to be correlated over time, so averaging does not
 * remove it. It is weighted by this factor. */
#define MEMORY 12
#define SUDDEN 0.7 /* the fraction of a step that must occur between the points next to it */
#define SURELY 2.2 /* standard deviations needed to reject a step as gradual */
/* Replaces SURELY if the step's sides span the whole series, where a cycle is less likely. */
#define SURELY_IF_ALONE 3.2

struct level {
	size_t from, to;
	double share;
};

struct search {
	const struct series *series;
	double least;
	double *scratch;
	double *sums; /* for each point, the sum of the smoothed angles before it */
	double noise; /* the standard deviation of an angle */
	VEC(struct level) levels;
};

static void search_release(struct search *s)
{
	free(s->scratch);
	free(s->sums);
	vec_release(&s->levels);
}

static int ascending(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

double level_of(const double *shares, size_t from, size_t to, double *scratch)
{
	size_t count = to - from;

	memcpy(scratch, shares + from, count * sizeof(*shares));
	qsort(scratch, count, sizeof(*scratch), ascending);
	return (scratch[count / 2] + scratch[(count - 1) / 2]) / 2;
}

static void prepare(struct search *s)
{
	const struct series *series = s->series;
	double variance = 0;

	s->scratch = ecalloc(series->count, sizeof(double));
	s->sums = ecalloc(series->count + 1, sizeof(double));
	for (size_t i = 0; i < series->count; i++) {
		size_t reach = MIN(SMOOTHING / 2, MIN(i, series->count - 1 - i));

		s->sums[i + 1] = s->sums[i] + angle(level_of(series->shares, i - reach,
							     i + reach + 1, s->scratch));
		variance += 1 / (4 * series->samples[i] * (double)series->count);
	}
	s->noise = sqrt(variance);
}

/* Returns the point with the strongest contrast between its left and right, in overlapping windows
 * of all sizes. Returns 0 if no contrast is worth a cut. */
static size_t best_cut(const struct search *s, size_t from, size_t to)
{
	double best = WORTH_A_CUT * WORTH_A_CUT * s->noise * s->noise;
	size_t cut = 0;

	for (size_t size = to - from; size >= 2 * SHORTEST_LEVEL; size /= 2) {
		for (size_t next = from; next + size / 2 < to; next += size / 2) {
			size_t start = MIN(next, to - size);
			double mean = (s->sums[start + size] - s->sums[start]) / (double)size;

			for (size_t left = SHORTEST_LEVEL; left + SHORTEST_LEVEL <= size; left++) {
				double excess = s->sums[start + left] - s->sums[start] -
						mean * (double)left;
				double contrast = excess * excess * (double)size /
						  (double)(left * (size - left));

				cut = contrast > best ? start + left : cut;
				best = MAX(best, contrast);
			}
		}
	}
	return cut;
}

static void add_level(struct search *s, size_t from, size_t to)
{
	struct level level = { from, to, level_of(s->series->shares, from, to, s->scratch) };
	struct level *last = s->levels.len ? &s->levels.at[s->levels.len - 1] : NULL;

	if (!last || fabs(last->share - level.share) >= s->least) {
		vec_add(&s->levels, level);
		return;
	}
	last->share +=
		(level.share - last->share) * (double)(to - from) / (double)(to - last->from);
	last->to = to;
}

static void divide(struct search *s)
{
	scoped(vec_free) VEC(size_t) ends = { 0 };

	vec_add(&ends, s->series->count);
	for (size_t from = 0; ends.len;) {
		size_t to = ends.at[ends.len - 1];
		size_t cut = best_cut(s, from, to);

		if (cut) {
			vec_add(&ends, cut);
			continue;
		}
		add_level(s, from, to);
		from = to;
		ends.len--;
	}
}

void step_locate(const double *shares, struct step_in_series *step)
{
	double regret = 0;
	double least = INFINITY;

	for (size_t i = step->from; i + 1 < step->to; i++) {
		regret += fabs(shares[i] - step->before) - fabs(shares[i] - step->after);
		step->at = regret < least ? i + 1 : step->at;
		least = MIN(least, regret);
	}
}

/* Sums over one side of a step. */
struct side_sums {
	double count, mean;
	double sampling; /* the sum of the variances that sampling causes */
	double squares;	 /* the sum of squared deviations from the mean */
	double wander;	 /* the squares of the running sum of deviations */
};

static struct side_sums sum_side(const double *values, const double *samples, size_t from,
				 size_t to)
{
	struct side_sums sums = { .count = (double)(to - from) };
	double running = 0;

	for (size_t i = from; i < to; i++)
		sums.mean += values[i] / sums.count;
	for (size_t i = from; i < to; i++) {
		running += values[i] - sums.mean;
		sums.squares += (values[i] - sums.mean) * (values[i] - sums.mean);
		sums.wander += running * running;
		sums.sampling += (sums.mean * (1 - sums.mean) + 1 / samples[i]) / samples[i];
	}
	return sums;
}

/* Returns the sum of squares that a fitted cubic explains. */
static double by_curve(const double *values, size_t count)
{
	double n = (double)count;
	double products[3] = { 0 };
	double squares[3] = { 0 };

	for (size_t i = 0; i < count; i++) {
		double x = (double)i - (n - 1) / 2;
		const double orthogonal[] = { x, x * x - (n * n - 1) / 12,
					      x * (x * x - (3 * n * n - 7) / 20) };

		for (size_t degree = 0; degree < ARRAY_LEN(orthogonal); degree++) {
			products[degree] += values[i] * orthogonal[degree];
			squares[degree] += orthogonal[degree] * orthogonal[degree];
		}
	}
	return products[0] * products[0] / squares[0] + products[1] * products[1] / squares[1] +
	       products[2] * products[2] / squares[2];
}

/* Whether the points next to the step differ about as much as its levels do, allowing for noise. */
static bool is_sudden(const double *values, const struct step_in_series *step, double change,
		      double noise)
{
	size_t max = MIN(step->at - step->from, step->to - step->at) / 2;
	double sum = 0;

	for (size_t points = 1; points <= max; points++) {
		sum += values[step->at + points - 1] - values[step->at - points];
		double shortfall = 1 - sum / (double)points / change;

		if (points > 1 && shortfall > 1 - SUDDEN &&
		    shortfall * fabs(change) > noise * sqrt(2 / (double)points))
			return false;
	}
	return true;
}

/* Whether a candidate is a real step. Bursts are clipped first. The step is then measured against
 * how far each side wanders by itself, which needs no model of how one slice depends on the
 * previous one. Sets the step's `deviations`. */
static bool is_convincing(const struct search *s, struct step_in_series *step)
{
	const struct series *series = s->series;
	double size = fabs(step->after - step->before);

	for (size_t i = step->from; i < step->to; i++)
		s->scratch[i] =
			MIN(MAX(series->shares[i], MIN(step->before, step->after) - size / 2),
			    MAX(step->before, step->after) + size / 2);
	struct side_sums a = sum_side(s->scratch, series->samples, step->from, step->at);
	struct side_sums b = sum_side(s->scratch, series->samples, step->at, step->to);
	double count = a.count + b.count;
	double change = b.mean - a.mean;
	double balance = a.count * b.count / count;
	double steadiness =
		balance * balance * count * change * change / (a.wander + b.wander + 1e-18);
	double by_step = balance * change * change;

	step->deviations = fabs(change) / sqrt(a.sampling / (a.count * a.count) +
					       b.sampling / (b.count * b.count));
	if (step->deviations < BEYOND_CHANCE || fabs(change) < s->least)
		return false;
	if (series->has_cause[step->at])
		return steadiness >= STEADY_WITH_CAUSE;
	double variance = (a.squares + b.squares) / count;

	if (step->deviations < BEYOND_CHANCE * sqrt(1 + MEMORY * (series->restlessness - 1)))
		return false;
	return steadiness >= STEADY &&
	       is_sudden(s->scratch, step, change,
			 sqrt((a.sampling + b.sampling) / count * series->restlessness) *
				 (step->to - step->from == series->count ? SURELY_IF_ALONE
									 : SURELY)) &&
	       by_step > by_curve(s->scratch + step->from, step->to - step->from) + 4 * variance;
}

static void examine(const struct search *s, struct step_in_series near, struct steps *out)
{
	step_locate(s->series->shares, &near);
	struct step_in_series wide = near;
	bool is_novel = step_is_novel(s->series, &wide);

	if (near.at - near.from < SHORTEST_LEVEL || near.to - near.at < SHORTEST_LEVEL)
		return;
	if ((is_novel || s->series->has_cause[near.at]) && is_convincing(s, &near))
		vec_add(out, near);
	else if (is_novel && is_convincing(s, &wide))
		vec_add(out, wide);
}

static int longest_lasting_first(const void *left, const void *right)
{
	return COMPARE(((const struct step_in_series *)right)->deviations,
		       ((const struct step_in_series *)left)->deviations);
}

void steps_find(const struct series *series, double least, struct steps *out)
{
	scoped(search_release) struct search s = { .series = series, .least = least };
	scoped(vec_free) struct steps candidates = { 0 };

	if (series->count < 2 * SHORTEST_LEVEL)
		return;
	prepare(&s);
	divide(&s);
	for (const struct level *level = s.levels.at + 1; level < s.levels.at + s.levels.len;
	     level++) {
		size_t shorter = MIN(level->from - level[-1].from, level->to - level->from);

		/* Until a candidate is examined, `deviations` holds only its rank. */
		vec_add(&candidates,
			{ level[-1].from, level->from, level->to, level[-1].share, level->share,
			  .deviations = (double)(series->has_cause[level->from] ? series->count
										: shorter) });
	}
	vec_sort(&candidates, longest_lasting_first);
	for (size_t i = 0; i < MIN(candidates.len, MAX_EXAMINED); i++)
		examine(&s, candidates.at[i], out);
}
