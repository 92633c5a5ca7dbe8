/* Fills in a profile's coverage, event totals, time steps and milestones from a fleet's slices, and
 * builds the SQL conditions that select the samples of those slices. */
#include "pp/fleet/inquiry.h"
#include "pp/fleet/server/rowbinary.h"
#include "pp/scan/coverage.h"
#include "pp/time/format.h"

#define MAX_LOTS_NAMED 200
#define MAX_HOST_YEARS 250 /* their nanoseconds must fit in 63 bits */

/* Measures how long at least one of several hosts was sampling. */
struct stretch {
	int64_t all; /* the length of the union of their slices */
	int64_t reached;
	int64_t longest_host;
};

struct host_in_time_step {
	uint32_t host, time_step;
	int64_t covered;
};

struct coverer {
	struct inquiry *inquiry;
	const struct slice_list *list;
	const struct listed_slice **latest; /* by host */
	SET(struct host_in_time_step) hosts;
	VEC(struct stretch) time_steps;
	struct stretch whole;
	SET(uint64_t) lots;
	struct buf attempts, attempt_time_steps;
	struct coverage seen; /* the members that cannot be summed over slices */
	uint16_t first_day, last_day;
	int64_t first_end;
};

static void coverer_release(struct coverer *c)
{
	free((void *)c->latest);
	set_release(&c->hosts);
	vec_release(&c->time_steps);
	set_release(&c->lots);
	buf_release(&c->attempts);
	buf_release(&c->attempt_time_steps);
}

static void stretch_add(struct coverer *c, struct stretch *stretch, uint32_t time_step,
			const struct listed_slice *slice)
{
	struct host_in_time_step key = { slice->host, time_step, 0 };
	struct host_in_time_step *host = set_entry(&c->hosts, &key, covered);

	host->covered = duration_sum(host->covered, slice->covered);
	stretch->longest_host = MAX(stretch->longest_host, host->covered);
	stretch->all += MAX(slice->end - MAX(slice->start, stretch->reached), 0);
	stretch->reached = MAX(stretch->reached, slice->end);
}

/* The hosts' slices do not start together, so their union is too long by up to one slice. */
static int64_t stretch_covered(const struct coverer *c, const struct stretch *stretch)
{
	return c->seen.hosts > 1 ? MAX(stretch->longest_host, stretch->all - c->seen.longest)
				 : stretch->longest_host;
}

static uint32_t text_of(const struct coverer *c, uint32_t number)
{
	return strpool_add(&c->inquiry->profile->tables.strings,
			   strpool_get(&c->list->strings, number));
}

/* A gap is a time when no host was sampling. */
static void add_milestones(struct coverer *c, const struct listed_slice *slice, uint32_t host)
{
	struct profile *profile = c->inquiry->profile;
	const struct listed_slice *before = c->latest[slice->host];

	if (before && before->run == DB_DAEMON_RUN && slice->run == DB_DAEMON_RUN &&
	    before->boot != slice->boot)
		vec_add(&profile->milestones,
			{ MILESTONE_REBOOT, 0, host, before->end, slice->start });
	else if (c->seen.slices && slice->start - c->whole.reached >= SECOND)
		vec_add(&profile->milestones,
			{ MILESTONE_GAP, 0, 0, c->whole.reached, slice->start });
	if (slice->mark)
		vec_add(&profile->milestones,
			{ MILESTONE_MARK, text_of(c, slice->mark), host, slice->end, slice->end });
}

static void add_slice(struct coverer *c, const struct listed_slice *slice)
{
	struct profile *profile = c->inquiry->profile;
	uint32_t host = text_of(c, slice->host);
	struct time_step key = { .host = c->inquiry->keys & BY_HOST ? host : 0 };
	struct coverage *seen = &c->seen;

	if (c->inquiry->keys & BY_TIME)
		key.time = step_start(slice->start, profile->query->step);
	uint32_t time_step = coverage_time_step(profile, key, slice->start, slice->end, 0);

	add_milestones(c, slice, host);
	while (c->time_steps.len <= time_step)
		vec_add(&c->time_steps, { 0 });
	stretch_add(c, &c->time_steps.at[time_step], time_step, slice);
	stretch_add(c, &c->whole, UINT32_MAX, slice);
	if (!c->latest[slice->host]) {
		seen->setup.host = seen->hosts++ ? 0 : host;
		seen->setup.cpus += c->list->cpus.at[slice->host];
	}
	c->latest[slice->host] = slice;
	if (!seen->slices++)
		seen->start = slice->start;
	seen->host_time = duration_sum(seen->host_time, slice->covered);
	seen->longest = MAX(seen->longest, slice->end - slice->start);
	c->first_day = MIN(c->first_day, slice->day);
	c->last_day = MAX(c->last_day, slice->day);
	c->first_end = MIN(c->first_end, slice->end);
	set_intern(&c->lots, &(uint64_t){ slice->lot });
	row_put(&c->attempts, slice->attempt, 8);
	row_put(&c->attempt_time_steps, slice->attempt, 8);
	row_put(&c->attempt_time_steps, time_step, 4);
}

static void read_event_stats(struct cursor *c, struct db_tables *like)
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
	row_expect_count(c, (uint64_t)count * FLEET_STATS_SUMS);
	vec_each(stats, &like->event_stats) {
		for (size_t sum = 0; sum < FLEET_STATS_SUMS; sum++)
			*fleet_stats_sum(stats, sum) = row_u64(c);
	}
}

/* Reads one row, which sums all slices that have the same setup, and adds it as a single slice. */
static void read_sums(struct inquiry *inquiry, struct cursor *c)
{
	scoped(db_tables_release) struct db_tables like = { 0 };
	struct db_setup *setup = vec_add(&like.setups, { .run = cursor_le32(c) });
	struct db_slice *slice = vec_add(&like.slices, { 0 });
	struct profile *profile = inquiry->profile;
	uint32_t cgroup = profile->coverage.setup.cgroup;
	bool is_first = !profile->coverage.slices;

	setup->cgroup = row_text(c, &like.strings);
	setup->command = row_text(c, &like.strings);
	setup->flags = cursor_le32(c);
	like.level = cursor_byte(c) ? DB_LEVEL_10_MINUTES : DB_LEVEL_SEALED;
	slice->covered = (int64_t)(row_u64(c) & INT64_MAX);
	inquiry->samples += row_u64(c);
	for (uint32_t count = cursor_count(c), i = 0; i < count; i++) {
		uint64_t counter = row_u64(c);

		if (i < DB_COUNTER_COUNT)
			slice->counters[i] = counter;
	}
	read_event_stats(c, &like);
	coverage_add_slice(profile, &like, slice, db_span_of(&like, slice));
	vec_each(stats, &like.event_stats)
		coverage_add_stats(profile, &like, stats);
	if (!is_first && cgroup != profile->coverage.setup.cgroup)
		profile->coverage.setup.cgroup = 0;
	profile->last_run = MAX(profile->last_run, setup->run);
	profile->has_daemon_history |= setup->run == DB_DAEMON_RUN;
}

static struct error *add_sums(struct inquiry *inquiry)
{
	struct cursor c;

	TRY(client_select(
		inquiry->client, &inquiry->attached, &c,
		"SELECT run, cgroup, command, flags, rolled_up, sum(covered_ns), sum(samples), sumForEach(counters), events, event_flags, frequencies, periods, sumForEach(tallies) FROM slices FINAL WHERE %s AND attempt IN _attempts GROUP BY run, cgroup, command, flags, rolled_up, events, event_flags, frequencies, periods, counters[%d] > 0 ORDER BY max(until_ns), max(attempt)",
		buf_text(&inquiry->days), DB_WATCHED_KNOWN + 1));
	while (cursor_left(&c))
		read_sums(inquiry, &c);
	return client_check(inquiry->client, &c);
}

static void settle(const struct coverer *c)
{
	struct profile *profile = c->inquiry->profile;
	struct coverage *coverage = &profile->coverage;

	coverage->slices = c->seen.slices;
	coverage->hosts = c->seen.hosts;
	coverage->setup.host = c->seen.setup.host;
	coverage->setup.cpus = c->seen.setup.cpus;
	coverage->start = c->seen.start;
	coverage->last_end = coverage->end = c->whole.reached;
	coverage->longest = c->seen.longest;
	coverage->covered = stretch_covered(c, &c->whole);
	for (size_t i = 0; i < c->time_steps.len; i++)
		profile->time_steps.at[i].covered = stretch_covered(c, &c->time_steps.at[i]);
	vec_each(event, &profile->events)
		event->covered = MIN(event->covered, coverage->covered);
}

static void put_conditions(const struct coverer *c, struct inquiry *inquiry)
{
	buf_printf(&inquiry->days, "day >= toDate(%u) AND day <= toDate(%u)", c->first_day,
		   c->last_day);
	buf_printf(&inquiry->rows, "%s AND period >= %u AND period <= %u", buf_text(&inquiry->days),
		   fleet_period(c->first_end), fleet_period(c->whole.reached));
	for (size_t i = 0; c->lots.len <= MAX_LOTS_NAMED && i < c->lots.len; i++)
		buf_printf(&inquiry->rows, "%s%" PRIu64 "%s", i ? "," : " AND lot IN (",
			   c->lots.at[i], i + 1 == c->lots.len ? ")" : "");
}

struct error *inquiry_cover(struct inquiry *inquiry, const struct slice_list *list)
{
	struct db_range range = inquiry->profile->query->selection.range;
	scoped(coverer_release) struct coverer c = {
		.inquiry = inquiry,
		.list = list,
		.latest = ecalloc(strpool_size(&list->strings), sizeof(struct listed_slice *)),
		.first_day = UINT16_MAX,
		.first_end = INT64_MAX
	};

	vec_each(slice, &list->slices) {
		if (span_is_in(slice->start, slice->end, range.since, range.until))
			add_slice(&c, slice);
	}
	if (!c.seen.slices)
		return NULL;
	if (c.seen.host_time > MAX_HOST_YEARS * (365 * DAY))
		return error_remedy(
			error_failed("the hosts' times add up to more than %d years",
				     MAX_HOST_YEARS),
			"select a shorter range with --since, or fewer hosts with --host");
	put_conditions(&c, inquiry);
	*attachments_add(&inquiry->attached, "_attempts", "attempt UInt64") = c.attempts;
	c.attempts = (struct buf){ 0 };
	TRY(add_sums(inquiry));
	settle(&c);
	if (c.time_steps.len > 1) {
		attachments_release(&inquiry->attached);
		*attachments_add(&inquiry->attached, "_moments", "attempt UInt64, moment UInt32") =
			c.attempt_time_steps;
		c.attempt_time_steps = (struct buf){ 0 };
	}
	return NULL;
}
