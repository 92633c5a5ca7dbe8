/* Tests the accounting and the schedule of polls against simulated threads. */
#include "daemon/track/waits.h"
#include "daemon/waits/schedule.h"
#include "tests/unit/test.h"

#define STEP 100000LL /* nanoseconds */

struct rig {
	struct tracker_config config;
	struct aggregator aggregator;
	struct tracer tracer;
	struct deferred_stacks deferred;
	struct waits waits;
	struct trace trace;
};

static bool describe(void *context, const struct sighting *sighting, struct context_key *out)
{
	(void)context;
	*out = (struct context_key){ .app = "/app", .comm = "app", .pid = sighting->pid + 1 };
	return true;
}

static void rig_start(struct rig *r)
{
	static const char *const events[] = { DB_POLLED_WAITS };

	aggregator_init(&r->aggregator, events, 1);
	tracer_init(&r->tracer, &r->config);
	r->deferred.tracer = &r->tracer;
	r->waits = (struct waits){ &r->deferred, &r->aggregator, .describe = describe };
	vec_add(&r->trace.frames, { r->tracer.resolver.kernel, 1 });
	waits_end_poll(&r->waits, 1);
}

static void rig_release(struct rig *r)
{
	waits_forget_all(&r->waits);
	vec_release(&r->trace.frames);
	aggregator_release(&r->aggregator);
	tracer_release(&r->tracer);
}

/* Reads one in `one_in` of the stacks of an idle thread, and all others. */
static void sight_rationed(struct rig *r, struct sighting s, uint64_t one_in)
{
	s.ration = s.kind == WAIT_IDLE	? RATION_IDLE
		   : s.kind == WAIT_CPU ? RATION_QUEUED
					: RATION_HELD_UP;
	s.look_interval *= s.kind == WAIT_IDLE ? (int64_t)one_in : 1;
	bool has_stack = s.kind != NOT_WAITING && !s.is_parked &&
			 (s.kind != WAIT_IDLE || !test_random(one_in));

	waits_sight(&r->waits, &s,
		    has_stack ? deferred_keep(&r->deferred, &r->trace, NULL, &(struct record){ 0 },
					      NULL)
			      : NULL);
}

static void sight(struct rig *r, const struct sighting *s)
{
	sight_rationed(r, *s, 1);
}

static double counted_as(const struct rig *r, const char *kind)
{
	const struct raw_slice *slice = r->aggregator.open;
	const struct db_tables *tables = &slice->batch.tables;
	double sum = 0;

	vec_each(row, &slice->rows) {
		if (streq(db_text(tables, tables->contexts.at[row->context].labels), kind))
			sum += (double)row->weight;
	}
	return sum;
}

static double counted(const struct rig *r, enum wait_kind kind)
{
	return counted_as(r, wait_kind_names[kind]);
}

/* Lets a thread run, sleep and queue in turn, for spells of up to `longest` steps. */
static void step(struct sighting *s, uint64_t longest, int64_t *queued_since)
{
	s->time += STEP;
	s->ran += s->kind == NOT_WAITING ? STEP : 0;
	if (test_random(longest))
		return;
	if (s->kind == NOT_WAITING) {
		s->kind = test_random(4) ? WAIT_IDLE : WAIT_LOCK;
		s->sleeps++;
	} else if (s->kind == WAIT_CPU) {
		s->kind = NOT_WAITING;
		s->queued += s->time - *queued_since;
	} else {
		s->kind = WAIT_CPU;
		*queued_since = s->time;
	}
}

TEST(polled_totals_are_right_whether_waits_are_shorter_or_longer_than_the_interval)
{
	for (uint64_t longest = 2; longest < 1000; longest *= 7) {
		scoped(rig_release) struct rig r = { 0 };
		struct sighting s = { .tid = 1,
				      .kind = NOT_WAITING,
				      .time = 1,
				      .born_at = 1,
				      .look_interval = 100 * STEP };
		double truth[NOT_WAITING + 1] = { 0 };
		int64_t queued_since = 0;

		rig_start(&r);
		for (int i = 1; i <= 500000; i++) {
			truth[s.kind] += STEP;
			step(&s, longest, &queued_since);
			if (i % 100 == 0)
				sight(&r, &s);
			if (i % 9950 == 0 || i == 500000)
				waits_count_all(&r.waits, s.time);
		}
		double asleep = counted(&r, WAIT_IDLE) + counted(&r, WAIT_LOCK);

		assert_in_range(1000 * asleep / (truth[WAIT_IDLE] + truth[WAIT_LOCK]), 950, 1005);
		assert_in_range(1000 * counted(&r, WAIT_CPU) / truth[WAIT_CPU], 950, 1005);
		assert_in_range(100 * counted(&r, WAIT_LOCK) / truth[WAIT_LOCK], 85, 115);
	}
}

TEST(the_rare_waits_of_a_pool_do_not_get_the_time_of_its_unread_idle_stacks)
{
	scoped(rig_release) struct rig r = { 0 };
	double at_disk = 0;

	rig_start(&r);
	for (uint32_t poll = 1; poll <= 1000; poll++) {
		for (uint32_t tid = 1; tid <= 200; tid++) {
			struct sighting s = { .tid = tid,
					      .kind = test_random(100) ? WAIT_IDLE : WAIT_DISK,
					      .sleeps = 50 * poll,
					      .born_at = 1,
					      .time = poll * SECOND,
					      .look_interval = SECOND };

			at_disk += s.kind == WAIT_DISK;
			sight_rationed(&r, s, 34);
		}
	}
	waits_count_all(&r.waits, 1000 * SECOND);
	assert_in_range(100 * counted(&r, WAIT_DISK) / SECOND / at_disk, 99, 101);
	assert_in_range(counted(&r, WAIT_IDLE) / SECOND / 1000, 185, 199);
}

TEST(a_thread_that_one_poll_sees_stands_for_those_that_none_does)
{
	scoped(rig_release) struct rig r = { 0 };

	rig_start(&r);
	sight(&r, &(struct sighting){ .tid = 1,
				      .kind = WAIT_DISK,
				      .sleeps = 1,
				      .born_at = SECOND,
				      .time = SECOND + MILLISECOND,
				      .look_interval = SECOND });
	waits_end_thread(&r.waits, 1, SECOND + 3 * MILLISECOND);
	assert_int_equal(counted(&r, WAIT_DISK), SECOND);
}

TEST(a_thread_that_no_poll_finds_waiting_keeps_its_totals)
{
	/* The longer lives owe more than is held back for a stack. A single look counts nothing. */
	for (uint32_t polls = 1; polls <= 625; polls *= 5) {
		scoped(rig_release) struct rig r = { 0 };
		int64_t life = polls * SECOND;

		rig_start(&r);
		for (uint32_t poll = 1; poll <= polls; poll++)
			sight(&r, &(struct sighting){ .tid = 1,
						      .kind = NOT_WAITING,
						      .sleeps = 1000 * poll,
						      .ran = poll * SECOND / 2,
						      .queued = poll * SECOND / 5,
						      .born_at = SECOND,
						      .time = SECOND + poll * SECOND,
						      .look_interval = SECOND });
		waits_end_thread(&r.waits, 1, SECOND + life);
		assert_int_equal(counted(&r, WAIT_CPU), polls > 1 ? life / 5 : 0);
		assert_int_equal(counted_as(&r, ""), polls > 1 ? life / 10 * 3 : 0);
	}
}

TEST(parked_threads_share_a_few_rows)
{
	scoped(rig_release) struct rig r = { 0 };

	rig_start(&r);
	for (int64_t time = SECOND; time <= 2 * SECOND; time += SECOND) {
		for (uint32_t id = 1; id <= 5000; id++)
			sight(&r, &(struct sighting){ .pid = id,
						      .tid = id,
						      .kind = WAIT_IDLE,
						      .is_parked = true,
						      .time = time });
	}
	waits_count_all(&r.waits, 3 * SECOND);
	assert_int_equal(counted(&r, WAIT_IDLE), 2 * SECOND * 5000);
	assert_in_range(r.aggregator.open->rows.len, 1, 130);
}

TEST(polls_keep_to_their_allowance_whatever_they_cost_and_however_they_are_hurried)
{
	scoped(free_pointer) struct poll_area *area = ecalloc(1, sizeof(*area));

	for (int64_t usual = 10000; usual <= SECOND; usual *= 10) {
		struct schedule schedule = schedule_new(2, 1);
		int64_t spent = 0;
		int64_t now = 1;

		for (; now < DAY / 8; now = MAX(now + 1, schedule.next_at)) {
			int64_t cost = (int64_t)test_random((uint64_t)usual);

			schedule_begin(&schedule, area, now);
			area->active = area->held_up = now / MINUTE % 2 == 1;
			schedule_end(&schedule, area, cost, now);
			spent += cost;
			if (schedule.is_calm)
				schedule_hurry(&schedule);
		}
		assert_true(spent <= now / 1080);
	}
}
