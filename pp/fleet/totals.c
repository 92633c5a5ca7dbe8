/* Adds up the totals that the hosts pushed with their slices. A large fleet's nanoseconds exceed 64
 * bits, so ClickHouse sums each figure twice: modulo 2^64, and only its high half. */
#include "pp/fleet/inquiry.h"
#include "pp/fleet/server/rowbinary.h"
#include "pp/scan/coverage.h"

#define DIGITS_AT_ONCE 3
#define MAX_DROPPED_DIGITS 15

/* The sums of all slices that have the same setup, as a single slice. */
struct setup_sums {
	struct db_tables like;
	uint64_t samples;
	VEC(wide_sum) figures; /* the covered time, each event's tallies, and the counters */
};

struct totals {
	struct setup_sums *at;
	size_t len, cap;
	struct strpool events;
	VEC(wide_sum) weights; /* by event */
};

static void totals_release(struct totals *totals)
{
	vec_each(sums, totals) {
		db_tables_release(&sums->like);
		vec_release(&sums->figures);
	}
	vec_release(totals);
	strpool_release(&totals->events);
	vec_release(&totals->weights);
}

static void read_events(struct cursor *c, struct db_tables *like)
{
	uint32_t count = cursor_count(c);

	for (uint32_t i = 0; i < count; i++)
		vec_add(&like->event_stats, { .event = row_text(c, &like->strings) });
	row_expect_count(c, count);
	vec_each(stats, &like->event_stats)
		stats->flags = cursor_le32(c);
	row_expect_count(c, count);
	vec_each(stats, &like->event_stats)
		stats->frequency = row_u64(c);
	row_expect_count(c, count);
	vec_each(stats, &like->event_stats)
		stats->period = row_u64(c);
}

static void read_sums(struct cursor *c, struct setup_sums *sums)
{
	struct db_tables *like = &sums->like;
	struct db_setup *setup = vec_add(&like->setups, { .run = cursor_le32(c) });

	setup->cgroup = row_text(c, &like->strings);
	setup->command = row_text(c, &like->strings);
	setup->flags = cursor_le32(c);
	like->level = cursor_byte(c) ? DB_LEVEL_10_MINUTES : DB_LEVEL_SEALED;
	read_events(c, like);
	sums->samples = row_u64(c);
	for (uint32_t count = cursor_count(c); count && !c->overrun; count--)
		vec_add(&sums->figures, row_u64(c));
	row_expect_count(c, sums->figures.len);
	vec_each(figure, &sums->figures)
		*figure = wide_joined((uint64_t)*figure, row_u64(c), 32);
	c->overrun |= sums->figures.len <= like->event_stats.len * FLEET_STATS_SUMS;
}

/* Whether a counter is in nanoseconds. */
static bool is_time(size_t counter)
{
	return counter <= DB_QUOTA_THROTTLED || counter >= DB_CPU_LIMIT_BY_SAMPLES;
}

/* Adds up each event's weights, to find those that need a larger unit. */
static void weigh_events(struct totals *totals)
{
	vec_each(sums, totals) {
		const wide_sum *figure = sums->figures.at + 1;

		vec_each(stats, &sums->like.event_stats) {
			uint32_t event =
				strpool_add(&totals->events, db_text(&sums->like, stats->event));

			while (totals->weights.len <= event)
				vec_add(&totals->weights, 0);
			for (size_t i = 0; i < FLEET_STATS_SUMS; i++, figure++)
				totals->weights.at[event] +=
					fleet_stats_sum(stats, i) == &stats->weight ? *figure : 0;
		}
	}
}

static bool is_heavy(const struct totals *totals, const char *event)
{
	uint32_t number = strpool_find(&totals->events, event);

	return number < totals->weights.len && totals->weights.at[number] > INT64_MAX;
}

static void add_sums(struct inquiry *inquiry, const struct totals *totals, struct setup_sums *sums)
{
	struct profile *profile = inquiry->profile;
	struct db_tables *like = &sums->like;
	struct db_slice *slice = vec_add(&like->slices, { 0 });
	const wide_sum *figure = sums->figures.at;
	uint64_t unit = power_of_ten(profile->coverage.dropped_from_times);
	uint32_t cgroup = profile->coverage.setup.cgroup;
	bool is_first = !profile->coverage.slices;

	slice->covered = (int64_t)wide_scaled(*figure++, unit);
	vec_each(stats, &like->event_stats) {
		for (size_t i = 0; i < FLEET_STATS_SUMS; i++) {
			uint64_t *sum = fleet_stats_sum(stats, i);
			bool is_scaled = sum == &stats->weight
						 ? is_heavy(totals, db_text(like, stats->event))
						 : sum == &stats->cpu_ns ||
							   sum == &stats->enabled_ns ||
							   sum == &stats->running_ns;

			*sum = wide_scaled(*figure++, is_scaled ? unit : 1);
		}
	}
	for (size_t i = 0; i < DB_COUNTER_COUNT && figure < sums->figures.at + sums->figures.len;
	     i++)
		slice->counters[i] = wide_scaled(*figure++, is_time(i) ? unit : 1);
	inquiry->samples += sums->samples;
	coverage_add_slice(profile, like, slice, db_span_of(like, slice));
	vec_each(stats, &like->event_stats)
		coverage_add_stats(profile, like, stats);
	if (!is_first && cgroup != profile->coverage.setup.cgroup)
		profile->coverage.setup.cgroup = 0;
	profile->last_run = MAX(profile->last_run, like->setups.at->run);
	profile->has_daemon_history |= like->setups.at->run == DB_DAEMON_RUN;
}

/* Drops as many digits as it takes for every sum to fit in 63 bits. */
static struct error *choose_unit(struct profile *profile, const struct totals *totals)
{
	uint32_t *digits = &profile->coverage.dropped_from_times;
	wide_sum bound = 0;

	vec_each(sums, totals) {
		wide_sum largest = 0;

		vec_each(figure, &sums->figures)
			largest = MAX(largest, *figure);
		bound += largest;
	}
	while (bound / power_of_ten(*digits) > INT64_MAX) {
		if (!profile->query->needs.takes_units || *digits >= MAX_DROPPED_DIGITS)
			return error_remedy(
				error_failed(
					"the selection's weights or CPU time add up to more than 63 bits hold, which is 292 years"),
				"select a shorter range with --since, or fewer hosts with --host; 'everprof report' can go further");
		*digits += DIGITS_AT_ONCE;
	}
	return NULL;
}

struct error *inquiry_add_totals(struct inquiry *inquiry)
{
	scoped(totals_release) struct totals totals = { 0 };
	scoped(buf_release) struct buf from = { 0 };
	struct cursor c;

	parts_put_totals(&inquiry->parts, &from);
	TRY(client_select(
		inquiry->client, &inquiry->parts.attached, &c,
		"SELECT " SETUP_COLUMNS
		", sum(sample_count), sumForEach(figures), sumForEach(highs) FROM %s GROUP BY " SETUP_COLUMNS
		", is_watched ORDER BY max(last_ns), max(last_attempt)",
		buf_text(&from)));
	while (cursor_left(&c))
		read_sums(&c, vec_add(&totals, { 0 }));
	TRY(client_check(inquiry->client, &c) ?: choose_unit(inquiry->profile, &totals));
	weigh_events(&totals);
	vec_each(sums, &totals)
		add_sums(inquiry, &totals, sums);
	vec_each(event, &inquiry->profile->events) {
		event->dropped_from_times = inquiry->profile->coverage.dropped_from_times;
		if (is_heavy(&totals, profile_text(inquiry->profile, event->name)))
			event->dropped_from_weights = event->dropped_from_times;
	}
	return NULL;
}
