/* A share over time, and the steps in it. */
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
