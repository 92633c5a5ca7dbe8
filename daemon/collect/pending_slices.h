/* Closed slices, on their way to the keeper. One may have to wait a moment for the stacks of its
 * last samples, and later ones wait behind it. Use from one thread. */
#pragma once

#include "daemon/store/writer_thread.h"

/* All zeroes is empty. */
struct pending_slices {
	VEC(struct pending) slices;
	uint64_t counters[DB_COUNTER_COUNT]; /* summed over those that were sent */
};

/* Takes over the slice. */
void pending_slices_add(struct pending_slices *pending_slices, struct raw_slice *slice,
			struct completion completion);
/* Sends those that are complete. */
void pending_slices_send(struct pending_slices *pending_slices,
			 struct writer_thread *writer_thread);
