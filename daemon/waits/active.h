/* The threads that have been active lately. Among thousands of idle threads, these few are polled
 * more often than the rest. */
#pragma once

#include "events/waits/poll.h"
#include "libbase/intmap.h"

/* All zeroes is empty. */
struct active_threads {
	struct intmap by_tid;
	int64_t cutoff;
};

void active_threads_add(struct active_threads *active, struct polled_thread thread, int64_t now);
/* Drops those that have not been added for a while, and lists the rest. */
void active_threads_list(struct active_threads *active, int64_t now, struct polled_threads *out);
void active_threads_release(struct active_threads *active);
