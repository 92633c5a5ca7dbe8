/* Adds to a profile what slices hold besides code addresses: time, totals and contexts. */
#pragma once

#include "pp/profile/profile.h"

void coverage_add_slice(struct profile *profile, const struct db_tables *from,
			const struct db_slice *slice, struct db_span span);
/* Adds the stats to their event's total, unless the event is not selected. */
void coverage_add_stats(struct profile *profile, const struct db_tables *from,
			const struct db_event_stats *stats);
/* Adds a slice to the time step with the time and host of `key`. Returns the step's number. */
uint32_t coverage_time_step(struct profile *profile, struct time_step key, int64_t start,
			    int64_t end, int64_t covered);
/* Copies a context into the profile, with only the members that `keys` needs. Returns its
 * number. */
uint32_t coverage_context(struct profile *profile, const struct db_tables *from,
			  struct db_context context, unsigned keys);
