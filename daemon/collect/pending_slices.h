/* Closed slices on their way to the writer thread. A slice may have to wait for its last samples to
 * be unwound, and later slices wait behind it. Use from one thread. */
#pragma once

#include "daemon/store/writer_thread.h"

/* All zeroes is empty. */
struct pending_slices {
	VEC(struct pending) slices;
	uint64_t counters[DB_COUNTER_COUNT]; /* summed over the slices that were sent */
};

/* Takes over the slice. */
void pending_slices_add(struct pending_slices *pending_slices, struct raw_slice *slice,
			struct completion completion);
/* Sends the slices that are complete, in order. */
void pending_slices_send(struct pending_slices *pending_slices,
			 struct writer_thread *writer_thread);
