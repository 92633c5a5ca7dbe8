#include "pp/query/coverage.h"

#include "libbase/clock.h"

static struct event_total *event_named(struct profile *profile, const struct db_tables *from,
				       uint32_t name)
{
	struct event_total key = { .name = db_copy_text(&profile->tables, from, name) };
	uint32_t event = set_place(&profile->events, &key, sizeof(key.name));

	return &profile->events.at[event];
}

void coverage_add_slice(struct profile *profile, const struct db_tables *from,
			const struct db_slice *slice)
{
	struct coverage *coverage = &profile->coverage;
	uint32_t setup = db_copy_setup(&profile->tables, from, from->setups.at[slice->setup]);
	const struct db_setup *copy = &profile->tables.setups.at[setup];

	coverage->last_end = slice->end;
	if (!coverage->slices++) {
		coverage->start = slice->start;
		coverage->flags_all = copy->flags;
		coverage->setup = *copy;
	}
	coverage->several_runs |= coverage->setup.run != copy->run;
	coverage->setup = *copy;
	coverage->flags_any |= copy->flags;
	coverage->flags_all &= copy->flags;
	coverage->start = MIN(coverage->start, slice->start);
	coverage->end = MAX(coverage->end, slice->end);
	coverage->host_time = coverage->covered = duration_sum(coverage->covered, slice->covered);
	coverage->longest = MAX(coverage->longest, slice->end - slice->start);
	coverage->rolled_up |= from->level != DB_LEVEL_SEALED;
	for (size_t i = 0; i < DB_COUNTER_COUNT; i++)
		coverage->counters[i] += slice->counters[i];
	/* The kernel's figure is read a little after a slice's end, so it may span more. */
	coverage->counters[DB_PRESSURE] =
		MIN(coverage->counters[DB_PRESSURE], (uint64_t)coverage->covered);
}

static bool is_whole_timer(const struct db_tally *tally)
{
	return (tally->flags & (DB_EVENT_TIME | DB_EVENT_PARTIAL)) == DB_EVENT_TIME;
}

/* Whether it is the one event of its slice that is set against the kernel's accounting. Only a
 * timer can be: the time of cycles is taken from that accounting. */
static bool is_accounted(const struct db_tables *from, const struct db_tally *tally)
{
	const struct db_tally *first = &from->tallies.at[db_first_tally(from, tally->slice)];

	while (first < tally && !is_whole_timer(first))
		first++;
	return first == tally && is_whole_timer(tally) &&
	       !streq(db_text(from, tally->event), DB_OFF_CPU);
}

void coverage_add_tally(struct profile *profile, const struct db_tables *from,
			const struct db_tally *tally)
{
	const struct db_slice *slice = &from->slices.at[tally->slice];

	if (slice->counters[DB_WATCHED_KNOWN] && is_accounted(from, tally))
		profile->coverage.accounted_ns += tally->cpu_ns;
	if (!selects_tally(&profile->query->selection, from, tally))
		return;
	struct event_total *event = event_named(profile, from, tally->event);

	event->flags =
		event->frequency || event->period ? event->flags & tally->flags : tally->flags;
	event->enabled_ns += tally->enabled_ns;
	event->running_ns += tally->running_ns;
	event->rate_varies |=
		(event->frequency || event->period) &&
		(event->frequency != tally->frequency || event->period != tally->period);
	event->frequency = tally->frequency;
	event->period = tally->period;
	count_add(&event->all, (struct count){ tally->samples + tally->omitted, tally->weight });
	event->cpu_ns += tally->cpu_ns;
	event->host_time = event->covered = duration_sum(event->covered, slice->covered);
	event->throttled += tally->throttled;
	event->skipped += tally->skipped;
	for (size_t cause = 0; cause < DB_LOSS_COUNT; cause++)
		event->lost[cause] += tally->lost[cause];
}

uint32_t coverage_moment(struct profile *profile, struct moment key, int64_t start, int64_t end,
			 int64_t covered)
{
	key.start = start;
	uint32_t number = set_place(&profile->moments, &key, offsetof(struct moment, covered));
	struct moment *moment = &profile->moments.at[number];

	moment->covered = duration_sum(moment->covered, covered);
	moment->start = MIN(moment->start, start);
	moment->end = MAX(moment->end, end);
	return number;
}

uint32_t coverage_context(struct profile *profile, const struct db_tables *from,
			  struct db_context context, unsigned needs)
{
	event_named(profile, from, context.event);
	context.app = needs & NEED_APP ? context.app : 0;
	context.comm = needs & NEED_COMM ? context.comm : 0;
	context.cgroup = needs & NEED_CGROUP ? context.cgroup : 0;
	context.pid = needs & NEED_PID ? context.pid : 0;
	context.tid = needs & NEED_TID ? context.tid : 0;
	context.labels = needs & NEED_LABELS ? context.labels : 0;
	context.cpu = needs & NEED_CPU ? context.cpu : 0;
	return db_copy_context(&profile->tables, from, context);
}
