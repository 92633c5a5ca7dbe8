#include "daemon/waits/schedule.h"

#include "libbase/hash.h"

#define SHORTEST_INTERVAL (50 * MILLISECOND)
/* The interval grows from there up to one of these: while threads wait for locks or the disk, while
 * they are busy, and while nothing happens. */
#define HELD_UP_INTERVAL (500 * MILLISECOND)
#define BUSY_INTERVAL SECOND
#define CALM_INTERVAL (3 * SECOND)
#define CALM_SWITCHES 200 /* a second, for each CPU */

/* In CPUs. What is not used can be saved up, so that the start of some activity is seen closely. */
#define ALLOWANCE 0.0008
#define ALLOWANCE_PER_CPU 0.00005
#define SAVED_FOR (2 * MINUTE)
#define WHILE_SAVING 0.75
#define SPENT_OVER (10 * SECOND)

static double allowance_of(size_t cpus)
{
	return ALLOWANCE + (double)cpus * ALLOWANCE_PER_CPU;
}

static int64_t most_savings(size_t cpus)
{
	return (int64_t)(SAVED_FOR * allowance_of(cpus));
}

static uint32_t stacks_wanted(const struct schedule *schedule, enum ration ration)
{
	return (uint32_t)(2 + schedule->cpus / 2) * (ration == RATION_IDLE ? 1 : 3);
}

struct schedule schedule_new(size_t cpus, int64_t now)
{
	return (struct schedule){ cpus, .planned_at = now, .wanted_interval = SHORTEST_INTERVAL,
				  .savings = most_savings(cpus) };
}

void schedule_begin(struct schedule *schedule, struct poll_area *area, int64_t now)
{
	area->interval = schedule->begun_at ? now - schedule->begun_at : 0;
	for (enum ration ration = 0; ration < RATIONS; ration++) {
		area->one_in[ration] = MAX(schedule->one_in[ration], 1);
		area->left[ration] = 4 * stacks_wanted(schedule, ration);
	}
	schedule->begun_at = now;
}

/* Activity that follows calm is polled closely at first. */
static int64_t wanted_interval(int64_t last, const struct poll_area *area, bool is_calm)
{
	if (is_calm)
		return MIN(last * 5 / 4, CALM_INTERVAL);
	if (last > BUSY_INTERVAL)
		return SHORTEST_INTERVAL;
	return MIN(last * 21 / 20, area->held_up ? HELD_UP_INTERVAL : BUSY_INTERVAL);
}

/* Returns the CPUs that polls may use now. Half of the savings are kept for when threads are held
 * up, and are refilled at other times. */
static double spending(const struct schedule *s, bool is_held_up)
{
	int64_t spare = s->savings - (is_held_up ? 0 : most_savings(s->cpus) / 2);

	return allowance_of(s->cpus) * (spare < 0 ? WHILE_SAVING : 1) +
	       (double)MAX(spare, 0) / SPENT_OVER;
}

void schedule_end(struct schedule *s, const struct poll_area *area, int64_t cost, int64_t now)
{
	double allowance = allowance_of(s->cpus);
	double elapsed = (double)(now - s->planned_at);
	bool is_calm = !area->active &&
		       area->switches <= CALM_SWITCHES * (double)s->cpus * elapsed / SECOND;

	s->savings = MIN(s->savings + (int64_t)(elapsed * allowance), most_savings(s->cpus)) - cost;
	int64_t affordable = (int64_t)((double)cost / spending(s, area->held_up));

	s->wanted_interval = wanted_interval(s->wanted_interval, area, is_calm);
	/* Polls that were hurried may have run up a debt. */
	s->interval = MAX(MAX(s->wanted_interval, affordable),
			  (int64_t)((double)-s->savings / allowance));
	s->is_calm = is_calm && s->interval == s->wanted_interval && s->interval > HELD_UP_INTERVAL;
	/* A fixed interval could fall in step with the threads' own timers. */
	s->next_at = now + s->interval * 3 / 4 +
		     (int64_t)(hash_word(hash_seed, (uint64_t)now) % (uint64_t)(s->interval / 2));
	s->planned_at = now;
	for (enum ration ration = 0; ration < RATIONS; ration++) {
		uint32_t wanted = stacks_wanted(s, ration);

		s->one_in[ration] = (area->due[ration] + wanted - 1) / wanted;
	}
}

void schedule_hurry(struct schedule *schedule)
{
	schedule->next_at = schedule->begun_at = 0;
	schedule->wanted_interval = SHORTEST_INTERVAL;
	schedule->is_calm = false;
}
