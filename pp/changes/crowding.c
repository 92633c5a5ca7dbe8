#include "pp/changes/crowding.h"

#define MAX_REMOVED 32
#define LEAST_CALM 0.3 /* the calm functions must keep this share of all samples */
#define RESTLESS 2.0   /* a restless function has this many times the variance of sampling */
#define STANDS_OUT 3.0 /* and this many times the variance of the median function */

struct crowd {
	const struct series *all;
	size_t count, points;
	double *calm;	  /* the share of the calm functions at each point */
	bool *is_removed; /* for each series */
	double *scratch;
};

static void crowd_release(struct crowd *c)
{
	free(c->calm);
	free(c->is_removed);
	free(c->scratch);
}

/* Returns the variance of a function's share among the calm functions, divided by the variance that
 * sampling causes. */
static double unrest(const struct crowd *c, const struct series *series)
{
	double own = 0;
	double whole = 0;
	double sum = 0;

	for (size_t i = 0; i < c->points; i++) {
		own += series->shares[i] * series->samples[i];
		whole += c->calm[i] * series->samples[i];
	}
	double usual = own / whole;

	for (size_t i = 0; i < c->points; i++) {
		double excess = (series->shares[i] - usual * c->calm[i]) * series->samples[i];

		sum += excess * excess;
	}
	return sum / (whole * usual * (1 - usual) + 1);
}

/* Removes the most restless function from the calm ones, if it stands out. Returns whether it
 * did. */
static bool remove_most_restless(struct crowd *c)
{
	scoped(free_pointer) double *unrests = ecalloc(c->count, sizeof(double));
	size_t known = 0;
	size_t worst = 0;
	double max = 0;

	for (size_t i = 0; i < c->count; i++) {
		if (!c->all[i].is_function || c->is_removed[i])
			continue;
		unrests[known] = unrest(c, &c->all[i]);
		worst = unrests[known] > max ? i : worst;
		max = MAX(max, unrests[known]);
		known++;
	}
	if (max < RESTLESS || max < STANDS_OUT * level_of(unrests, 0, known, c->scratch))
		return false;
	const double *shares = c->all[worst].shares;

	if (level_of(c->calm, 0, c->points, c->scratch) -
		    level_of(shares, 0, c->points, c->scratch) <
	    LEAST_CALM)
		return false;
	for (size_t i = 0; i < c->points; i++)
		c->calm[i] = MAX(c->calm[i] - shares[i], 0);
	return c->is_removed[worst] = true;
}

static struct series beside_the_calm(const struct crowd *c, size_t which)
{
	struct series series = c->all[which];
	double *shares = ecalloc(c->points, sizeof(double));
	double *samples = ecalloc(c->points, sizeof(double));

	for (size_t i = 0; i < c->points; i++) {
		double part = c->calm[i] + (c->is_removed[which] ? series.shares[i] : 0);

		samples[i] = MAX(part * series.samples[i], 1);
		shares[i] = MIN(series.shares[i] * series.samples[i] / samples[i], 1);
	}
	series.shares = shares;
	series.samples = samples;
	return series;
}

double crowding_remove(const struct series *all, size_t count, struct series *out)
{
	scoped(crowd_release) struct crowd c = { .all = all, .count = count, .points = all->count };
	size_t removed = 0;

	c.calm = ecalloc(c.points, sizeof(double));
	c.is_removed = ecalloc(count, sizeof(bool));
	c.scratch = ecalloc(MAX(count, c.points), sizeof(double));
	for (size_t i = 0; i < c.points; i++)
		c.calm[i] = 1;
	while (removed < MAX_REMOVED && remove_most_restless(&c))
		removed++;
	if (!removed)
		return 0;
	for (size_t i = 0; i < count; i++) {
		if (all[i].is_function)
			out[i] = beside_the_calm(&c, i);
	}
	return level_of(c.calm, 0, c.points, c.scratch);
}
