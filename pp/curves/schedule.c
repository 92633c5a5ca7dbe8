#include "pp/curves/schedule.h"

#define TRIED 6	  /* the last starts, whose distances are tried as periods */
#define JITTER 20 /* a job may be late by one part in this many of its period */
#define MOST_MISSED 3
#define MOST 0.7

struct chain {
	size_t count, periods;
	size_t first, last;
};

/* Follows the starts backwards from `last`, period by period. */
static struct chain follow(const int64_t *starts, size_t last, int64_t period, int64_t slack,
			   bool *keeps)
{
	struct chain chain = { 1, 0, last, last };

	for (size_t i = last; i-- > 0;) {
		int64_t distance = starts[chain.first] - starts[i];
		int64_t periods = (distance + period / 2) / period;

		if (periods > MOST_MISSED + 1)
			break;
		if (!periods ||
		    llabs(distance - periods * period) > MIN(slack + period / JITTER, period / 4))
			continue;
		chain.count++;
		chain.periods += (size_t)periods;
		chain.first = i;
		period = (starts[last] - starts[i]) / (int64_t)chain.periods;
		if (keeps)
			keeps[i] = keeps[last] = true;
	}
	return chain;
}

int64_t schedule_find(const int64_t *starts, size_t count, int64_t slack, bool *keeps)
{
	struct chain best = { 0 };
	int64_t period = 0;

	for (size_t last = count - MIN(count, TRIED); last < count; last++) {
		for (size_t other = last - MIN(last, TRIED); other < last; other++) {
			int64_t tried = starts[last] - starts[other];
			struct chain chain =
				tried > 0 ? follow(starts, last, tried, slack, NULL) : best;

			if (chain.count > best.count &&
			    (double)chain.count > MOST * (double)(chain.periods + 1)) {
				best = chain;
				period = tried;
			}
		}
	}
	/* Among many irregular starts, a few keep any period by chance. */
	if (best.count < FEWEST_TIMES + (best.count < count) || 2 * best.count <= count)
		return 0;
	follow(starts, best.last, period, slack, keeps);
	return (starts[best.last] - starts[best.first]) / (int64_t)best.periods;
}
