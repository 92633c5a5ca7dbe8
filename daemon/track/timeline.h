/* Keeps individual samples, for the timeline. */
#pragma once

#include "daemon/count/aggregator.h"
#include "daemon/track/resolve.h"

/* Adds a sample to the slice's timeline, and returns its position plus one. Its location and its
 * callers are filled in when it is counted. */
uint32_t timeline_add(struct resolver *resolver, struct raw_slice *slice, struct process *process,
		      const struct record *record);
