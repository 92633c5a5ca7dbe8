/* One measure of one service over time, and the stretches of it that stand out. */
#pragma once

#include "libbase/util.h"

struct curve {
	size_t count;
	const double *values;
	const double *seconds; /* for which each value was measured */
	double grain;	       /* what one sample adds to a value times its seconds; 0 if exact */
};

struct episode {
	size_t from, to;
	double before, during; /* for growth, the values at its start and its end */
	bool goes_on;	       /* it lasts to the end of the curve */
};

struct episodes {
	struct episode *at;
	size_t len, cap;
};

/* Returns the mean of the values in [from, to), weighted by their seconds. */
double curve_mean(const struct curve *curve, size_t from, size_t to);
/* Sorts the values, and returns the one that `part` of them lie below. `count` must not be 0. */
double quantile(double *values, size_t count, double part);
