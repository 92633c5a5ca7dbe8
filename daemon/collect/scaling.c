#include "daemon/collect/scaling.h"

#include "libbase/clock.h"

uint64_t tally_cpu_time(const struct db_tally *tally, const struct db_slice *slice)
{
	if ((tally->flags & DB_EVENT_TIME) || !tally->weight)
		return tally->weight;
	/* The kernel keeps up the frequency however little of the time the sampled code has. */
	if (!(tally->flags & DB_EVENT_CYCLES) || (tally->flags & DB_EVENT_PARTIAL))
		return 0;
	if (slice->counters[DB_WATCHED_KNOWN])
		return slice->counters[DB_WATCHED_BUSY];
	return tally->frequency ? tally->samples * SECOND / tally->frequency : 0;
}

void tally_scale_for_multiplexing(struct db_batch *batch, struct db_tally *tally)
{
	/* Events are started and read one after the other, which makes as much as this. */
	if (tally->enabled_ns <= tally->running_ns + tally->enabled_ns / 200 + MILLISECOND)
		tally->enabled_ns = tally->running_ns;
	if (tally->enabled_ns == tally->running_ns || !tally->running_ns)
		return;
	double factor = (double)tally->enabled_ns / (double)tally->running_ns;

	tally->weight = 0;
	vec_each(row, &batch->rows) {
		if (batch->tables.contexts.at[row->context].event == tally->event)
			tally->weight += row->weight = (uint64_t)((double)row->weight * factor);
	}
}
