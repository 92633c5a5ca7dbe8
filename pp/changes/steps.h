/* Finds where one share moved to a new level and stayed there. Bursts, cycles and drifts are no
 * steps. doc/comparing.md has the rules. */
#pragma once

#include <math.h>

#include "libbase/util.h"

/* Points on each side of a step, at the least. */
#define SHORTEST_LEVEL ((size_t)4)

struct series {
	size_t count;
	const double *shares;  /* from 0 to 1 */
	const double *samples; /* of which each is a share */
	const bool *has_cause; /* something that explains a step happened about then */
	bool is_function;      /* no two of those have a sample in common */
	double restlessness;   /* the variance of its kind over that of sampling; 1 or more */
};

struct step_in_series {
	size_t from, at, to; /* the levels are those of [from, at) and [at, to) */
	double before, after;
	double deviations; /* of sampling noise */
	size_t series;	   /* see consensus.h */
};

struct steps {
	struct step_in_series *at;
	size_t len, cap;
};

/* A scale on which sampling noise is the same whatever the share. */
static inline double angle(double share)
{
	return asin(sqrt(MIN(share, 1)));
}

/* Appends the steps of `least` or more. */
void steps_find(const struct series *series, double least, struct steps *out);
/* Of the points in [from, to). `scratch` has room for them. */
double level_of(const double *shares, size_t from, size_t to, double *scratch);
/* Sets `at` to where the shares pass from one level to the other. */
void step_locate(const double *shares, struct step_in_series *step);
