#include "pp/curves/rises.h"

#include <math.h>

#define MEMORY 360	  /* the calm points that make the usual level */
#define BEYOND_CHANCE 5.0 /* standard deviations of sampling */
#define BEYOND_SPREAD 5.5 /* times the distance from the median to the 90th percentile */
#define BEYOND_PEAK 1.5	  /* times the distance from the median to the highest calm point */
#define LONGEST_LULL 2
#define LONGEST_DIP 1080 /* a return to the level of up to that many points ago is no rise */
#define DEEPEST 4
#define MOSTLY 0.7

/* The curve is searched point by point, and then in blocks, whose means have less noise. */
static const struct scale {
	size_t points; /* in a block */
	size_t recent; /* the blocks whose level a slow drift has reached */
} scales[] = { { 1, 8 }, { 4, 8 }, { 16, 3 } };

struct search {
	const struct curve *curve;
	const struct scale *scale;
	double least, part;
	struct episodes *out;
};

/* The points that were in no rise. */
struct calm {
	VEC(double) values;
	size_t summed; /* how many there were when the next three were worked out */
	double median, spread, peak;
};

/* Returns the usual level, and sets the least rise above it. The last calm point is left out, since
 * a rise may have begun in it. */
static double usual_level(const struct search *s, struct calm *calm, double *rise)
{
	size_t end = calm->values.len - 1;
	size_t count = MIN(end, MEMORY);
	double sorted[MEMORY];

	if (end - calm->summed > count / 16) {
		memcpy(sorted, calm->values.at + end - count, count * sizeof(double));
		calm->median = quantile(sorted, count, 0.5);
		calm->spread = sorted[(count - 1) * 9 / 10] - calm->median;
		calm->peak = sorted[count - 1] - calm->median;
		calm->summed = end;
	}
	count = MIN(count, s->scale->recent);
	memcpy(sorted, calm->values.at + end - count, count * sizeof(double));
	double recent = quantile(sorted, count, 0.5);
	double level = MAX(calm->median, recent);

	*rise = MAX(s->part * level, MAX(BEYOND_SPREAD * calm->spread, BEYOND_PEAK * calm->peak));
	/* A few points say little about how far a calm curve strays. */
	*rise = MAX(*rise * (1 + FEWEST_USUAL / (double)end), s->least);
	return level;
}

/* On the scale of square roots, the noise of sampling is the same at every level. */
static bool is_beyond_chance(const struct curve *curve, size_t at, double level, size_t known)
{
	double variance = curve->grain / curve->seconds[at] / 4 * (1 + 1.5 / (double)known);

	return sqrt(curve->values[at]) - sqrt(level) > BEYOND_CHANCE * sqrt(variance);
}

/* Returns the end of a rise: it lasts while the curve keeps half of the least rise, or of its own.
 */
static size_t end_of_rise(const struct curve *curve, size_t from, size_t end, double level,
			  double rise)
{
	size_t last = from;
	double sum = curve->values[from] - level;
	double points = 1;

	for (size_t i = from + 1; i < end && i <= last + 1 + LONGEST_LULL; i++) {
		if (curve->values[i] - level < MIN(MAX(sum / points / 2, rise / 2), rise))
			continue;
		sum += curve->values[i] - level;
		points++;
		last = i;
	}
	return last + 1;
}

/* Whether a rise only ends a dip: the curve was calm at about its level, and then fell suddenly. */
static bool ends_dip(const struct search *s, const struct calm *calm, const struct episode *rise)
{
	size_t oldest = calm->values.len - MIN(calm->values.len, LONGEST_DIP / s->scale->points);
	size_t high = 0;

	if (rise->to - rise->from < FEWEST_USUAL && !rise->goes_on)
		return false;
	for (size_t i = calm->values.len; i-- > oldest && high < FEWEST_USUAL;)
		high = calm->values.at[i] > rise->before + MOSTLY * (rise->during - rise->before)
			       ? high + 1
			       : 0;
	return high == FEWEST_USUAL;
}

static void search_between(const struct search *s, size_t first, size_t end, unsigned depth)
{
	const struct curve *curve = s->curve;
	scoped(vec_free) struct calm calm = { 0 };

	for (size_t i = first; i < end;) {
		double rise = 0;
		bool may_rise = calm.values.len >= FEWEST_USUAL && curve->values[i] >= s->least;
		double level = may_rise ? usual_level(s, &calm, &rise) : 0;

		if (!may_rise || curve->values[i] < level + rise ||
		    !is_beyond_chance(curve, i, level, calm.values.len)) {
			vec_add(&calm.values, curve->values[i++]);
			continue;
		}
		struct episode found = { i, end_of_rise(curve, i, end, level, rise),
					 .before = level };

		found.during = curve_mean(curve, found.from, found.to);
		found.goes_on = found.to + LONGEST_LULL >= curve->count;
		if (found.during - level >= MOSTLY * rise && !ends_dip(s, &calm, &found))
			vec_add(s->out, found);
		if (depth < DEEPEST)
			search_between(s, found.from + 1, found.to, depth + 1);
		i = found.to;
	}
}

/* Moves an edge by up to `reach` points, to where the curve crosses `middle`. `sign` is 1 for a
 * start, and -1 for an end. */
static size_t locate_edge(const struct curve *curve, size_t edge, size_t reach, double middle,
			  double sign)
{
	size_t best = edge - MIN(edge, reach);
	double sum = 0;
	double lowest = 0;

	for (size_t i = best; i < MIN(edge + reach, curve->count); i++) {
		sum += sign * (curve->values[i] - middle);
		best = sum < lowest ? i + 1 : best;
		lowest = MIN(lowest, sum);
	}
	return best;
}

/* Adds a rise that was found in blocks. Lesser ones within it were only its peaks. */
static void add_lasting(const struct curve *curve, size_t points, struct episode rise,
			struct episodes *out)
{
	double middle = (rise.before + rise.during) / 2;
	double explained = 0;
	size_t kept = 0;

	rise.from = locate_edge(curve, rise.from * points, points, middle, 1);
	rise.to = locate_edge(curve, MIN(rise.to * points, curve->count), points, middle, -1);
	if (rise.to < rise.from + 2 * points)
		return;
	rise.during = curve_mean(curve, rise.from, rise.to);
	rise.goes_on = rise.to + LONGEST_LULL >= curve->count;
	vec_each(known, out) {
		size_t from = MAX(known->from, rise.from);
		size_t to = MIN(known->to, rise.to);

		if (from < to && known->before < middle)
			explained += (known->during - rise.before) * (double)(to - from);
	}
	if (explained > MOSTLY * (rise.during - rise.before) * (double)(rise.to - rise.from))
		return;
	vec_each(known, out) {
		if (known->from >= rise.to || known->to <= rise.from || known->before >= middle ||
		    known->during - rise.during > 2 * (rise.during - rise.before))
			out->at[kept++] = *known;
	}
	out->len = kept;
	vec_add(out, rise);
}

static void search_blocks(const struct search *fine, const struct scale *scale)
{
	const struct curve *curve = fine->curve;
	size_t count = (curve->count + scale->points - 1) / scale->points;
	scoped(free_pointer) double *values = ecalloc(count, sizeof(double));
	scoped(free_pointer) double *seconds = ecalloc(count, sizeof(double));
	scoped(vec_free) struct episodes found = { 0 };
	struct curve blocks = { count, values, seconds, curve->grain };
	struct search coarse = { &blocks, scale, fine->least, fine->part / 2, &found };

	for (size_t i = 0; i < count; i++)
		values[i] = curve_mean(curve, i * scale->points,
				       MIN((i + 1) * scale->points, curve->count));
	for (size_t i = 0; i < curve->count; i++)
		seconds[i / scale->points] += curve->seconds[i];
	search_between(&coarse, 0, count, 0);
	vec_each(rise, &found)
		add_lasting(curve, scale->points, *rise, fine->out);
}

static int by_start(const void *left, const void *right)
{
	return COMPARE(((const struct episode *)left)->from, ((const struct episode *)right)->from);
}

void rises_find(const struct curve *curve, double least, double part, struct episodes *out)
{
	struct search search = { curve, scales, least, part, out };

	search_between(&search, 0, curve->count, 0);
	for (size_t i = 1; i < ARRAY_LEN(scales); i++)
		search_blocks(&search, &scales[i]);
	vec_sort(out, by_start);
}
