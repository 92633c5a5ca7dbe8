/* Tests finding rises, growth and schedules in seeded days of one service, in slices of 10 s. */
#include <math.h>

#include "pp/curves/growth.h"
#include "pp/curves/rises.h"
#include "pp/curves/schedule.h"
#include "tests/unit/test.h"

#define DAY_POINTS ((size_t)8640)
#define SLICE 10.0
#define GRAIN (1 / 99.0)
#define LEAST_CORES 0.16
#define MB 1048576.0

struct day {
	double values[DAY_POINTS], seconds[DAY_POINTS];
	struct curve curve;
	struct episodes found;
};

static double uniform(void)
{
	return ((double)test_random(1 << 30) + 0.5) / (1 << 30);
}

static double normal(void)
{
	double radius = sqrt(-2 * log(uniform()));

	return radius * cos(2 * M_PI * uniform());
}

static struct day *new_day(size_t points, double grain)
{
	struct day *day = ecalloc(1, sizeof(*day));

	for (size_t i = 0; i < points; i++)
		day->seconds[i] = SLICE;
	day->curve = (struct curve){ points, day->values, day->seconds, grain };
	return day;
}

static void day_free(struct day **day)
{
	vec_release(&(*day)->found);
	free(*day);
}

/* Traffic varies by a factor of up to 5 over the day, wanders by 5% within minutes, and differs by
 * `unrest` from slice to slice. The level is from 0.05 to 8 cores. */
static struct day *calm_day(size_t points, double unrest)
{
	struct day *day = new_day(points, GRAIN);
	double level = 0.05 * pow(160, uniform());
	double swing = 0.8 * uniform();
	double phase = 2 * M_PI * uniform();
	double wander = 0;

	for (size_t i = 0; i < points; i++) {
		wander = 0.95 * wander + 0.016 * normal();
		double cores = level * exp(swing * sin(phase + 2 * M_PI * (double)i / DAY_POINTS) +
					   wander + unrest * normal());

		day->values[i] = MAX(cores + sqrt(cores * GRAIN / SLICE) * normal(), 0);
	}
	return day;
}

static const struct episode *only_rise(struct day *day)
{
	rises_find(&day->curve, LEAST_CORES, 0.5, &day->found);
	return day->found.len == 1 ? day->found.at : NULL;
}

SLOW_TEST(calm_days_seldom_have_a_rise)
{
	size_t alarms = 0;

	for (size_t i = 0; i < 200; i++) {
		scoped(day_free) struct day *day = calm_day(DAY_POINTS, 0.05 * (double)(i % 5));

		only_rise(day);
		alarms += day->found.len;
	}
	print_message("%zu false alarms in 200 days\n", alarms);
	CHECK(alarms <= 10);
}

TEST(a_spike_of_one_slice_is_found_in_that_slice)
{
	size_t found = 0;

	for (size_t i = 0; i < 100; i++) {
		scoped(day_free) struct day *day = calm_day(200, 0.1);
		size_t at = 10 + test_random(190);

		day->values[at] += MAX(0.5, 1.5 * day->values[at]);
		const struct episode *spike = only_rise(day);

		found += spike && spike->from == at && spike->to == at + 1;
	}
	print_message("%zu of 100 spikes\n", found);
	CHECK(found >= 95);
}

TEST(a_lasting_rise_is_one_rise)
{
	size_t found = 0;

	for (size_t i = 0; i < 100; i++) {
		scoped(day_free) struct day *day = calm_day(400, 0.1);
		size_t at = 100 + test_random(200);
		double added = MAX(0.3, 0.6 * curve_mean(&day->curve, at - 30, at));

		for (size_t k = at; k < day->curve.count; k++)
			day->values[k] += added;
		const struct episode *rise = only_rise(day);

		found += rise && rise->from + 3 >= at && rise->from <= at + 3 && rise->goes_on;
	}
	print_message("%zu of 100 rises\n", found);
	CHECK(found >= 90);
}

static void fill(struct day *day, size_t from, size_t to, double first, double last)
{
	for (size_t i = from; i < to; i++)
		day->values[i] = first + (last - first) * (double)(i - from) / (double)(to - from);
}

TEST(a_spike_on_a_rise_counts_and_the_end_of_a_dip_does_not)
{
	scoped(day_free) struct day *day = new_day(400, GRAIN);

	fill(day, 0, 20, 1, 1);
	fill(day, 20, 100, 0.2, 0.2);
	fill(day, 100, 300, 1, 1);
	fill(day, 300, 400, 3, 3);
	day->values[350] = 7;
	only_rise(day);
	CHECK_EQ(day->found.len, 2);
	CHECK(day->found.at[0].from == 300 && day->found.at[0].goes_on);
	CHECK(day->found.at[1].from == 350 && day->found.at[1].before == 3);
}

static size_t count_growth(struct day *day, const struct curve *kills)
{
	day->found.len = 0;
	growth_find(&day->curve, kills, 16 * MB, &day->found);
	return day->found.len;
}

TEST(a_leak_is_found_with_its_start)
{
	for (size_t i = 0; i < 100; i++) {
		scoped(day_free) struct day *day = new_day(600, 0);
		size_t at = 50 + test_random(450);
		double usual = (50 + 2000 * uniform()) * MB;

		fill(day, 0, 10, usual / 10, usual);
		fill(day, 10, at, usual, usual);
		fill(day, at, 600, usual, usual * (1.5 + 3 * uniform()));
		for (size_t k = 0; k < 600; k++)
			day->values[k] *= 1 + 0.005 * normal();
		CHECK_EQ(count_growth(day, NULL), 1);
		CHECK(labs((long)day->found.at->from - (long)at) <= 3 + (long)(600 - at) / 10);
		CHECK(day->found.at->goes_on);
	}
}

TEST(a_leak_is_found_under_a_collector)
{
	scoped(day_free) struct day *day = new_day(1000, 0);

	for (size_t i = 0; i < 1000; i++)
		day->values[i] = (200 + 30 * (double)(i % 12)) * MB;
	CHECK_EQ(count_growth(day, NULL), 0);
	for (size_t i = 400; i < 1000; i++)
		day->values[i] += (double)(i - 400) * MB;
	CHECK_EQ(count_growth(day, NULL), 1);
	CHECK(labs((long)day->found.at->from - 400) <= 32);
}

TEST(a_jump_a_warm_up_and_a_job_are_no_leaks)
{
	scoped(day_free) struct day *day = new_day(300, 0);
	scoped(day_free) struct day *kills = new_day(300, 0);

	fill(day, 0, 200, 100 * MB, 100 * MB);
	fill(day, 200, 300, 900 * MB, 900 * MB);
	CHECK_EQ(count_growth(day, NULL), 0);
	fill(day, 0, 50, 0, 0);
	for (size_t i = 50; i < 300; i++)
		day->values[i] = 900 * MB * (1 - exp(-(double)(i - 50) / 25));
	CHECK_EQ(count_growth(day, NULL), 0);
	fill(day, 50, 100, 0, 900 * MB);
	fill(day, 100, 300, 0, 0);
	CHECK_EQ(count_growth(day, &kills->curve), 0);
	kills->values[100] = 1 / SLICE;
	CHECK_EQ(count_growth(day, &kills->curve), 1);
}

TEST(a_schedule_survives_jitter_a_missed_run_and_a_stranger)
{
	static const int64_t starts[] = { 1000, 1310, 1600, 1777, 2200, 2490, 2800 };
	bool keeps[ARRAY_LEN(starts)] = { 0 };

	CHECK_EQ(schedule_find(starts, ARRAY_LEN(starts), 15, keeps), 300);
	for (size_t i = 0; i < ARRAY_LEN(starts); i++)
		CHECK_EQ(keeps[i], starts[i] != 1777);
}

TEST(random_times_seldom_have_a_schedule)
{
	size_t found = 0;

	for (size_t i = 0; i < 1000; i++) {
		int64_t starts[20] = { 0 };
		bool keeps[ARRAY_LEN(starts)];
		size_t count = 5 + test_random(15);

		for (size_t k = 1; k < count; k++)
			starts[k] = starts[k - 1] + 30 - (int64_t)(1800 * log(uniform()));
		found += schedule_find(starts, count, 15, keeps) != 0;
	}
	print_message("%zu of 1000 have one\n", found);
	CHECK(found <= 30);
}
