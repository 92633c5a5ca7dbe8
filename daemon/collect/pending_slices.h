/* Closed slices, on their way to the keeper. One may have to wait a moment for the stacks of its
 * last samples, and later ones wait behind it. Use from one thread. */
#pragma once

#include "daemon/store/writer_thread.h"

/* All zeroes is empty. */
struct outbox {
	VEC(struct parcel) parcels;
	uint64_t counters[DB_COUNTER_COUNT]; /* summed over those that were sent */
};

/* Takes over the slice. */
void outbox_add(struct outbox *outbox, struct raw_slice *slice, struct completion completion);
/* Sends those that are complete. */
void outbox_send(struct outbox *outbox, struct keeper *keeper);
