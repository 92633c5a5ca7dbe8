#include "pp/scan/coverage.h"

#include "libbase/clock.h"

static struct event_total *event_named(struct profile *profile, const struct db_tables *from,
				       uint32_t name)
{
	struct event_total key = {
		.name = db_is_polled(from, name) ? strpool_add(&profile->tables.strings, DB_OFF_CPU)
						 : db_copy_text(&profile->tables, from, name)
	};
	uint32_t event = set_find_or_add(&profile->events, &key, sizeof(key.name));

	return &profile->events.at[event];
}

void coverage_add_slice(struct profile *profile, const struct db_tables *from,
			const struct db_slice *slice, struct db_span span)
{
	struct coverage *coverage = &profile->coverage;
	uint32_t setup = db_copy_setup(&profile->tables, from, from->setups.at[slice->setup]);
	const struct db_setup *copy = &profile->tables.setups.at[setup];

	coverage->last_end = slice->end;
	coverage->last_slice = slice->last;
	if (!coverage->slices) {
		coverage->start = slice->start;
		coverage->flags_all = copy->flags;
		coverage->setup = *copy;
	}
	coverage->slices += span.slices;
	coverage->several_runs |= coverage->setup.run != copy->run;
	coverage->setup = *copy;
	coverage->flags_any |= copy->flags;
	coverage->flags_all &= copy->flags;
	coverage->start = MIN(coverage->start, slice->start);
	coverage->end = MAX(coverage->end, slice->end);
	coverage->host_time = coverage->covered = duration_sum(coverage->covered, slice->covered);
	coverage->longest = MAX(coverage->longest, span.longest);
	coverage->rolled_up |= span.level != DB_LEVEL_SEALED;
	for (size_t i = 0; i < DB_COUNTER_COUNT; i++)
		coverage->counters[i] +=
			i == DB_PRESSURE ? db_slice_pressure(slice) : slice->counters[i];
}

static bool is_whole_timer(const struct db_event_stats *stats)
{
	return (stats->flags & (DB_EVENT_TIME | DB_EVENT_PARTIAL)) == DB_EVENT_TIME;
}

/* Whether this is the one event of its slice that is compared with the kernel's CPU accounting.
 * Only a timer qualifies, because the CPU time of cycles is derived from that accounting. */
static bool is_accounted(const struct db_tables *from, const struct db_event_stats *stats)
{
	const struct db_event_stats *first =
		&from->event_stats.at[db_first_stats(from, stats->slice)];

	while (first < stats && !is_whole_timer(first))
		first++;
	return first == stats && is_whole_timer(stats) && !db_is_waiting(from, stats->event);
}

void coverage_add_stats(struct profile *profile, const struct db_tables *from,
			const struct db_event_stats *stats)
{
	const struct db_slice *slice = &from->slices.at[stats->slice];

	if (slice->counters[DB_WATCHED_KNOWN] && is_accounted(from, stats))
		profile->coverage.accounted_ns += stats->cpu_ns;
	if (!selects_stats(&profile->query->selection, from, stats))
		return;
	struct event_total *event = event_named(profile, from, stats->event);

	event->flags =
		event->frequency || event->period ? event->flags & stats->flags : stats->flags;
	event->enabled_ns += stats->enabled_ns;
	event->running_ns += stats->running_ns;
	event->rate_varies |=
		(event->frequency || event->period) &&
		(event->frequency != stats->frequency || event->period != stats->period);
	event->frequency = stats->frequency;
	event->period = stats->period;
	count_add(&event->all, (struct count){ stats->samples + stats->omitted, stats->weight });
	event->cpu_ns += stats->cpu_ns;
	event->host_time = event->covered = duration_sum(event->covered, slice->covered);
	event->throttled += stats->throttled;
	event->skipped += stats->skipped;
	for (size_t cause = 0; cause < DB_LOSS_COUNT; cause++)
		event->lost[cause] += stats->lost[cause];
}

uint32_t coverage_time_step(struct profile *profile, struct time_step key, int64_t start,
			    int64_t end, int64_t covered)
{
	key.start = start;
	uint32_t number =
		set_find_or_add(&profile->time_steps, &key, offsetof(struct time_step, covered));
	struct time_step *time_step = &profile->time_steps.at[number];

	time_step->covered = duration_sum(time_step->covered, covered);
	time_step->start = MIN(time_step->start, start);
	time_step->end = MAX(time_step->end, end);
	return number;
}

uint32_t coverage_context(struct profile *profile, const struct db_tables *from,
			  struct db_context context, unsigned keys)
{
	uint32_t event = event_named(profile, from, context.event)->name;
	/* Any report must be able to say that it cannot see goroutines. */
	bool is_of_go = streq(db_text(from, context.labels), wait_kind_names[WAIT_GO]);

	context.event = 0;
	context.app = keys & BY_APP ? context.app : 0;
	context.comm = keys & BY_COMM ? context.comm : 0;
	context.executable = keys & BY_APP ? context.executable : 0;
	context.title = keys & BY_TITLE ? context.title : 0;
	if (!(keys & BY_CGROUP))
		context.cgroup = context.container = context.pod = context.namespace = 0;
	context.pid = keys & BY_PID ? context.pid : 0;
	context.tid = keys & BY_TID ? context.tid : 0;
	context.labels = (keys & BY_LABELS) || is_of_go ? context.labels : 0;
	context.cpu = keys & BY_CPU ? context.cpu : 0;
	context = db_context_in(&profile->tables, from, context);
	context.event = event;
	return set_intern(&profile->tables.contexts, &context);
}
