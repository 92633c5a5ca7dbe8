/* Tests finding steps in seeded histories of 20 functions, at 1,000 samples a slice. */
#include "libbase/hash.h"
#include "pp/changes/consensus.h"
#include "tests/unit/test.h"

#define FUNCTIONS 20
#define JOB_FUNCTIONS 4
#define SAMPLES 1000
#define LONGEST 400
#define HISTORIES 1000

enum temper {
	CALM,
	BURSTY,
	PERIODIC,
	WAVY,
	WANDERING,
	WITH_A_JOB,
	TEMPERS
};

struct history {
	uint64_t seed;
	size_t count, shift_at, gainer; /* `shift_at` is 0 for a history without a shift */
	double shares[FUNCTIONS][LONGEST];
};

static double uniform(struct history *h)
{
	return ((double)(hash_word(7, ++h->seed) >> 11) + 0.5) / 0x1p53;
}

static size_t between(struct history *h, size_t low, size_t high)
{
	return low + (size_t)(uniform(h) * (double)(high - low + 1));
}

static double normal(struct history *h)
{
	double radius = sqrt(-2 * log(uniform(h)));

	return radius * cos(2 * M_PI * uniform(h));
}

/* Each function's count is binomial, given those before it. */
static void draw(struct history *h, size_t slice, const double *weights)
{
	double rest = 0;
	double left = SAMPLES;

	for (size_t f = 0; f < FUNCTIONS; f++)
		rest += weights[f];
	for (size_t f = 0; f < FUNCTIONS; f++) {
		double chance = MIN(weights[f] / rest, 1);
		double count =
			round(left * chance + normal(h) * sqrt(left * chance * (1 - chance)));

		count = MIN(MAX(count, 0), left);
		h->shares[f][slice] = count / SAMPLES;
		left -= count;
		rest -= weights[f];
	}
}

static void live(struct history *h, enum temper temper)
{
	size_t restless = between(h, 0, FUNCTIONS - 1);
	size_t period = between(h, 4, h->count / 4);
	size_t duty = between(h, 1, period / 2);
	size_t phase = between(h, 0, period);
	double size = 0.1 + uniform(h);
	double drift[FUNCTIONS] = { 0 };
	bool is_bursting = false;

	for (size_t t = 0; t < h->count; t++) {
		double weights[FUNCTIONS];
		double sum = 0;

		for (size_t f = 0; f < FUNCTIONS; f++) {
			drift[f] = 0.8 * drift[f] + (temper == WANDERING ? 0.1 * normal(h) : 0);
			sum += weights[f] = exp(drift[f]) / (double)(f + 1);
		}
		if (h->shift_at && t >= h->shift_at) {
			double share = weights[h->gainer] / sum + 0.05;

			weights[h->gainer] = share * (sum - weights[h->gainer]) / (1 - share);
		}
		is_bursting = uniform(h) < (is_bursting ? 0.6 : 0.05);
		if ((temper == BURSTY && is_bursting) ||
		    (temper == PERIODIC && (t + phase) % period < duty))
			weights[restless] += size * sum / 2;
		for (size_t f = 0; temper == WITH_A_JOB && is_bursting && f < JOB_FUNCTIONS; f++)
			weights[(restless + 3 * f) % FUNCTIONS] += size * sum / 4 / (double)(f + 1);
		if (temper == WAVY)
			weights[restless] +=
				size * sum / 8 *
				(1 + sin(2 * M_PI * (double)(t + phase) / (double)(3 * period)));
		draw(h, t, weights);
	}
}

/* Returns the number of steps that are more than two slices away from the shift. */
static size_t search(struct history *h, bool *is_found)
{
	static const bool no_causes[LONGEST];
	double samples[LONGEST];
	struct series all[FUNCTIONS];
	struct steps steps = { 0 };
	size_t strays = 0;

	for (size_t t = 0; t < LONGEST; t++)
		samples[t] = SAMPLES;
	for (size_t f = 0; f < FUNCTIONS; f++)
		all[f] = (struct series){ h->count, h->shares[f], samples, no_causes, true, 1 };
	consensus_find(all, FUNCTIONS, 0.02, &steps);
	vec_each(step, &steps) {
		bool is_near =
			h->shift_at && step->at + 2 >= h->shift_at && step->at <= h->shift_at + 2;

		*is_found |= is_near;
		strays += !is_near;
	}
	vec_release(&steps);
	return strays;
}

SLOW_TEST(at_most_one_steady_history_in_a_hundred_raises_an_alarm)
{
	scoped(free_pointer) struct history *h = ecalloc(1, sizeof(*h));

	for (enum temper temper = 0; temper < TEMPERS; temper++) {
		size_t alarms = 0;
		bool is_found = false;

		for (size_t i = 0; i < HISTORIES; i++) {
			h->count = between(h, 40, LONGEST);
			live(h, temper);
			alarms += search(h, &is_found) > 0;
		}
		CHECK(alarms <= HISTORIES / 100);
	}
}

SLOW_TEST(a_gain_of_five_points_is_found_within_two_slices)
{
	static const size_t least_percent[TEMPERS] = {
		[CALM] = 99, [BURSTY] = 95,    [PERIODIC] = 95,
		[WAVY] = 95, [WANDERING] = 85, [WITH_A_JOB] = 95
	};
	scoped(free_pointer) struct history *h = ecalloc(1, sizeof(*h));

	for (enum temper temper = 0; temper < TEMPERS; temper++) {
		size_t found = 0;

		for (size_t i = 0; i < HISTORIES; i++) {
			bool is_found = false;

			h->count = between(h, 40, LONGEST);
			h->shift_at = between(h, h->count / 4, h->count * 3 / 4);
			h->gainer = between(h, 0, FUNCTIONS - 1);
			live(h, temper);
			search(h, &is_found);
			found += is_found;
		}
		CHECK(100 * found >= least_percent[temper] * HISTORIES);
	}
}
