#include "daemon/outbox.h"

#include "libbase/clock.h"

struct parcel {
	struct raw_slice *slice;
	struct completion completion;
};

uint64_t tally_cpu_time(const struct db_tally *tally, const struct db_slice *slice)
{
	if ((tally->flags & DB_EVENT_TIME) || !tally->weight)
		return tally->weight;
	if (!(tally->flags & DB_EVENT_CYCLES))
		return 0;
	if (slice->counters[DB_WATCHED_KNOWN] && !(tally->flags & DB_EVENT_PARTIAL))
		return slice->counters[DB_WATCHED_BUSY];
	return tally->frequency ? tally->samples * SECOND / tally->frequency : 0;
}

/* Where events took turns on the counters, each sample also stands for the time without one. */
static void scale_for_multiplexing(struct db_batch *batch, struct db_tally *tally)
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

void outbox_add(struct outbox *outbox, struct raw_slice *slice, struct completion completion)
{
	vec_add(&outbox->parcels, { slice, completion });
}

void outbox_send(struct outbox *outbox, struct keeper *keeper)
{
	size_t kept = 0;

	vec_each(parcel, &outbox->parcels) {
		if (kept || parcel->slice->waiting) {
			outbox->parcels.at[kept++] = *parcel;
			continue;
		}
		struct db_tables *tables = &parcel->slice->batch.tables;

		vec_each(tally, &tables->tallies) {
			scale_for_multiplexing(&parcel->slice->batch, tally);
			tally->cpu_ns = tally_cpu_time(tally, tables->slices.at);
		}
		for (size_t i = 0; i < DB_COUNTER_COUNT; i++)
			outbox->counters[i] += tables->slices.at->counters[i];
		keeper_submit(keeper, parcel->slice, parcel->completion);
	}
	outbox->parcels.len = kept;
	if (!kept)
		vec_release(&outbox->parcels);
}
