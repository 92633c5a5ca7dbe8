/* What slices add to a profile apart from their code: time, totals and contexts. */
#pragma once

#include "pp/profile/profile.h"

void coverage_add_slice(struct profile *profile, const struct db_tables *from,
			const struct db_slice *slice);
/* Unless its event is not selected. */
void coverage_add_stats(struct profile *profile, const struct db_tables *from,
			const struct db_event_stats *stats);
/* Adds a slice to the moment with the time and the host of `key`, and gives its number. */
uint32_t coverage_time_step(struct profile *profile, struct time_step key, int64_t start,
			    int64_t end, int64_t covered);
/* Gives the number of the context that has only the needed members of this one. */
uint32_t coverage_context(struct profile *profile, const struct db_tables *from,
			  struct db_context context, unsigned keys);
