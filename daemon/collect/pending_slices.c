#include "daemon/collect/pending_slices.h"

#include "daemon/collect/scaling.h"

struct parcel {
	struct raw_slice *slice;
	struct completion completion;
};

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
			tally_scale_for_multiplexing(&parcel->slice->batch, tally);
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
