#include "libdb/format/reweigh.h"

#include "libbase/clock.h"
#include "libbase/sort.h"

static bool may_be_too_light(const struct db_tables *tables, const struct db_event_stats *stats)
{
	const struct db_slice *slice = &tables->slices.at[stats->slice];

	/* A merged slice has the rate of only its first input slice. */
	return (stats->flags & (DB_EVENT_TIME | DB_EVENT_WEIGHED)) == DB_EVENT_TIME &&
	       slice->first == slice->last &&
	       !(tables->setups.at[slice->setup].flags & DB_IMPORTED) &&
	       !db_is_waiting(tables, stats->event);
}

static bool is_part_of_cycles(const struct db_tables *tables, const struct db_event_stats *stats)
{
	uint32_t setup = tables->setups.at[tables->slices.at[stats->slice].setup].flags;

	return (stats->flags & DB_EVENT_CYCLES) && stats->frequency &&
	       ((stats->flags & DB_EVENT_PARTIAL) || (setup & DB_USER_ONLY));
}

void db_reweigh_stats(struct db_tables *tables)
{
	vec_each(stats, &tables->event_stats) {
		uint64_t samples = stats->samples + stats->omitted;
		uint64_t stored = samples ? stats->weight / samples : 0;
		uint64_t period = stats->frequency ? SECOND / stats->frequency : stats->period;

		if (is_part_of_cycles(tables, stats))
			stats->cpu_ns = 0;
		if (!stored || period / stored < 2 || !may_be_too_light(tables, stats))
			continue;
		vec_add(&tables->corrections, { stats->slice, stats->event, period });
		stats->cpu_ns = stats->weight = samples * period;
		stats->flags |= DB_EVENT_WEIGHED;
	}
}

uint64_t db_true_period(const struct db_tables *tables, uint32_t slice, uint32_t context)
{
	size_t count = tables->corrections.len;
	const struct db_correction *all = tables->corrections.at;

	for (size_t at = FIRST_WHERE(i, count, all[i].slice >= slice);
	     at < count && all[at].slice == slice; at++) {
		if (all[at].event == tables->contexts.at[context].event)
			return all[at].period;
	}
	return 0;
}
