/* Tests the limits on the daemon's own CPU and memory, on a simulated clock. */
#include "daemon/collect/throttle.h"

#include "libbase/clock.h"
#include "tests/unit/test.h"

/* Simulates the daemon for `length`, and returns the cores that it used. Stacks take four fifths of
 * what it would use without limits. */
static double live(struct throttle *g, struct usage *usage, double wanted, int64_t length)
{
	int64_t before = usage->cpu;

	for (int64_t end = usage->time + length; usage->time < end; usage->time += 10 * SECOND) {
		usage->cpu += (int64_t)(10 * SECOND *
					(g->level ? wanted / 5 / (1 << (g->level - 1)) : wanted));
		throttle_step(g, *usage);
	}
	return (double)(usage->cpu - before) / (double)length;
}

TEST(the_throttle_sheds_stacks_then_rate_and_gives_both_back)
{
	struct throttle g = { .cores = 0.02, .memory = 1000 };
	struct usage usage = { .time = SECOND, .memory = 500 };

	live(&g, &usage, 0.2, 20 * SECOND);
	CHECK_EQ(g.level, 0); /* a burst */
	CHECK(live(&g, &usage, 0.05, HOUR) < 0.022 && g.level <= 1);
	double used = live(&g, &usage, 0.6, HOUR);

	CHECK(used < 0.024 && used > 0.015 && g.level > 1);
	live(&g, &usage, 0.01, 20 * MINUTE);
	CHECK_EQ(g.level, 0);
	usage.memory = 2000;
	live(&g, &usage, 0.01, 10 * SECOND);
	CHECK_EQ(g.level, 1);
	usage.memory = 500;
	live(&g, &usage, 0.01, MINUTE);
	CHECK_EQ(g.level, 0);
}
