#include "pp/group/spread.h"

void spread_add(struct spread *sum, const struct spread *more)
{
	for (size_t i = 0; i < MAX_SIDE_BY_SIDE; i++)
		count_add(&sum->of[i], more->of[i]);
}

uint64_t spread_samples(const struct spread *spread)
{
	uint64_t samples = 0;

	for (size_t i = 0; i < MAX_SIDE_BY_SIDE; i++)
		samples += spread->of[i].samples;
	return samples;
}

int spread_compare(const struct spread *a, const struct spread *b)
{
	int order = 0;

	for (size_t i = 0; !order && i < MAX_SIDE_BY_SIDE; i++)
		order = count_compare(a->of[i], b->of[i]);
	return order;
}
