#include "pp/curves/curve.h"

double curve_mean(const struct curve *curve, size_t from, size_t to)
{
	double sum = 0;
	double seconds = 0;

	for (size_t i = from; i < to; i++) {
		sum += curve->values[i] * curve->seconds[i];
		seconds += curve->seconds[i];
	}
	return seconds > 0 ? sum / seconds : 0;
}

static int ascending(const void *left, const void *right)
{
	return COMPARE(*(const double *)left, *(const double *)right);
}

double quantile(double *values, size_t count, double part)
{
	qsort(values, count, sizeof(*values), ascending);
	return values[(size_t)(part * (double)(count - 1) + 0.5)];
}
