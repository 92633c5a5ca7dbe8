#include "daemon/collect/scaling.h"

#include "libbase/clock.h"

uint64_t stats_cpu_time(const struct db_event_stats *stats, const struct db_slice *slice)
{
	if ((stats->flags & DB_EVENT_TIME) || !stats->weight)
		return stats->weight;
	/* The kernel keeps up the frequency however little of the time the sampled code has. */
	if (!(stats->flags & DB_EVENT_CYCLES) || (stats->flags & DB_EVENT_PARTIAL))
		return 0;
	if (slice->counters[DB_WATCHED_KNOWN])
		return slice->counters[DB_WATCHED_BUSY];
	return stats->frequency ? stats->samples * SECOND / stats->frequency : 0;
}

void stats_scale_for_multiplexing(struct db_batch *batch, struct db_event_stats *stats)
{
	/* Events are started and read one after the other, which makes as much as this. */
	if (stats->enabled_ns <= stats->running_ns + stats->enabled_ns / 200 + MILLISECOND)
		stats->enabled_ns = stats->running_ns;
	if (stats->enabled_ns == stats->running_ns || !stats->running_ns)
		return;
	double factor = (double)stats->enabled_ns / (double)stats->running_ns;

	stats->weight = 0;
	vec_each(row, &batch->rows) {
		if (batch->tables.contexts.at[row->context].event == stats->event)
			stats->weight += row->weight = (uint64_t)((double)row->weight * factor);
	}
}
