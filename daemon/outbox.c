#include "daemon/outbox.h"

#include "libbase/clock.h"

struct parcel {
	struct raw_slice *slice;
	struct completion completion;
	const struct event *events[MAX_EVENTS];
};

/* The CPU time that an event's samples stand for in this slice. */
static uint64_t cpu_time_of(const struct event *event, const struct db_tally *tally,
			    const struct db_slice *slice)
{
	if (event->unit == UNIT_NANOSECONDS || !tally->weight)
		return tally->weight;
	if (slice->counters[DB_WATCHED_KNOWN])
		return slice->counters[DB_WATCHED_BUSY];
	return tally->frequency ? tally->samples * SECOND / tally->frequency : 0;
}

void outbox_add(struct outbox *outbox, struct raw_slice *slice, const struct event *const *events,
		struct completion completion)
{
	struct parcel *parcel =
		vec_add(&outbox->parcels, { .slice = slice, .completion = completion });

	memcpy(parcel->events, events, sizeof(parcel->events));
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

		for (size_t i = 0; i < tables->tallies.len; i++)
			tables->tallies.at[i].cpu_ns = cpu_time_of(
				parcel->events[i], &tables->tallies.at[i], tables->slices.at);
		for (size_t i = 0; i < DB_COUNTER_COUNT; i++)
			outbox->counters[i] += tables->slices.at->counters[i];
		keeper_submit(keeper, parcel->slice, parcel->completion);
	}
	outbox->parcels.len = kept;
	if (!kept)
		vec_release(&outbox->parcels);
}
