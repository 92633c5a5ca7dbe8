/* Single samples, for a profile that was loaded with NEED_TICKS. They are read again at each visit,
 * so their number does not bound memory. */
#pragma once

#include "libdb/format/samples.h"
#include "pp/profile/profile.h"

/* Valid during the call. */
struct tick {
	const struct db_tick *stored;	/* whose numbers are not the profile's */
	const struct db_detail *detail; /* all zeroes if it has none */
	const struct db_slice *slice;
	struct cursor bytes;		 /* the detail's */
	uint32_t flags;			 /* of its setup */
	uint32_t context, place, caller; /* as in a cell */
	uint32_t data_image;		 /* plus one */
};

typedef void tick_fn(void *context, const struct tick *tick);

/* For scan_database(). */
MUST_USE struct error *ticks_load(struct profile *profile, unsigned needs, struct db_range range);
/* Fails if the range has samples but no timeline, and notes if that has only some of them. */
MUST_USE struct error *ticks_check_held(struct profile *profile);
/* The selected ones: slice by slice, and in order of time within each. */
void ticks_visit(struct profile *profile, tick_fn *visit, void *context);

static inline int64_t tick_wall_time(const struct db_slice *slice, const struct db_tick *tick)
{
	return (int64_t)((uint64_t)tick->time - (uint64_t)slice->monotonic +
			 (uint64_t)slice->start);
}
