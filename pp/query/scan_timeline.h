/* Single samples, for a profile that was loaded with NEED_TIMELINE. They are read again at each
 * visit, so their number does not bound memory. */
#pragma once

#include "libdb/format/samples.h"
#include "pp/profile/profile.h"

/* Valid during the call. */
struct timed_sample {
	const struct db_sample *stored; /* whose numbers are not the profile's */
	const struct db_detail *detail; /* all zeroes if it has none */
	const struct db_slice *slice;
	struct cursor bytes;		    /* the detail's */
	uint32_t flags;			    /* of its setup */
	uint32_t context, location, caller; /* as in a cell */
	uint32_t data_image;		    /* plus one */
};

typedef void sample_fn(void *context, const struct timed_sample *sample);

/* For scan_database(). */
MUST_USE struct error *timeline_scan_load(struct profile *profile, unsigned needs,
					  struct db_range range);
/* Fails if the range has samples but no timeline, and notes if that has only some of them. */
MUST_USE struct error *timeline_check_held(struct profile *profile);
/* The selected ones: slice by slice, and in order of time within each. */
void timeline_visit(struct profile *profile, sample_fn *visit, void *context);

static inline int64_t sample_wall_time(const struct db_slice *slice, const struct db_sample *sample)
{
	return (int64_t)((uint64_t)sample->time - (uint64_t)slice->monotonic +
			 (uint64_t)slice->start);
}
