/* A share over time, and the steps in it. */
#pragma once

#include <math.h>

#include "libbase/util.h"

/* The fewest points on each side of a step. */
#define SHORTEST_LEVEL ((size_t)4)

struct series {
	size_t count;
	const double *shares;  /* from 0 to 1 */
	const double *samples; /* the total samples at each point */
	const bool *has_cause; /* for each point: an event near it could explain a step */
	bool is_function;      /* the series of two functions never share a sample */
	double restlessness;   /* the pooled variance divided by that of sampling; 1 or more */
};

struct step_in_series {
	size_t from, at, to; /* the levels are those of [from, at) and [at, to) */
	double before, after;
	double deviations; /* the size of the step, in standard deviations of sampling noise */
	size_t series;	   /* the index of its series, set by consensus_find() */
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
