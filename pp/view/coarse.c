#include "pp/view/coarse.h"

#include "libbase/clock.h"

#define FEW_SAMPLES 5000000

bool coarse_has_few_samples(const struct profile *overview)
{
	uint64_t samples = 0;

	vec_each(event, &overview->events)
		samples += event->all.samples;
	return samples <= FEW_SAMPLES;
}

int64_t coarse_step(const struct profile *overview, int64_t most)
{
	static const int64_t steps[] = { 5 * MINUTE, HOUR, DAY };
	int64_t step = overview->query->step;
	int64_t least = (overview->coverage.end - overview->coverage.start) / most;

	if (coarse_has_few_samples(overview))
		return step;
	for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
		if (steps[i] % step == 0 && steps[i] >= least)
			return steps[i];
	}
	return (least / MAX(step, DAY) + 1) * MAX(step, DAY);
}
