/* Fills in a profile's coverage, event totals, time steps and milestones from a fleet's slices, and
 * chooses the slices and summaries whose samples count. */
#include "pp/fleet/inquiry.h"
#include "pp/scan/coverage.h"
#include "pp/time/format.h"

#define MAX_HOST_YEARS 250 /* of slices without summaries */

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
	struct coverage seen; /* the members that cannot be summed over slices */
};

static void coverer_release(struct coverer *c)
{
	free((void *)c->latest);
	set_release(&c->hosts);
	vec_release(&c->time_steps);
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
	if (!seen->slices)
		seen->start = slice->start;
	seen->slices += slice->slices;
	if (!slice->is_chain)
		seen->host_time = duration_sum(seen->host_time, slice->covered);
	seen->longest = MAX(seen->longest, slice->longest);
	parts_add(&c->inquiry->parts, slice, time_step);
}

static void settle(const struct coverer *c)
{
	struct profile *profile = c->inquiry->profile;
	struct coverage *coverage = &profile->coverage;
	int64_t unit = (int64_t)power_of_ten(coverage->dropped_from_times);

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
		event->covered = event->covered > coverage->covered / unit ? coverage->covered
									   : event->covered * unit;
}

struct error *inquiry_cover(struct inquiry *inquiry, const struct slice_list *list)
{
	struct db_range range = inquiry->profile->query->selection.range;
	scoped(coverer_release) struct coverer c = {
		.inquiry = inquiry,
		.list = list,
		.latest = ecalloc(strpool_size(&list->strings), sizeof(struct listed_slice *)),
	};
	struct parts *parts = &inquiry->parts;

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
	if (list->has_summaries && inquiry->grain.longest)
		TRY(parts_use_beats(parts, inquiry->client));
	buf_printf(&inquiry->days, IN_DAYS, parts->days.first, parts->days.last);
	parts_prepare(parts);
	TRY(inquiry_add_totals(inquiry));
	settle(&c);
	parts->has_groups = c.time_steps.len > 1;
	if (parts->has_groups)
		parts_prepare(parts);
	return NULL;
}
