/* Queries for the single samples of the timeline. They are read again at each
 * visit, so their number does not bound memory. */
#pragma once

#include "libdb/format/samples.h"
#include "pp/query/run.h"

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

struct timeline_scan;

/* As query_run(), but over the timeline. The profile must outlive `out`, which is to be freed
 * whatever the result. */
MUST_USE struct error *timeline_query_run(const struct query *query, struct symbolizer *symbolizer,
					  struct profile *profile, struct timeline_scan **out);
/* Fails if the range has samples but no timeline, and warns if that has only some of them. */
MUST_USE struct error *timeline_check_held(const struct timeline_scan *scan);
/* Visits the selected samples: slice by slice, and in order of time within each. */
void timeline_visit(struct timeline_scan *scan, sample_fn *visit, void *context);
void timeline_scan_free(struct timeline_scan *scan); /* accepts NULL */

static inline int64_t sample_wall_time(const struct db_slice *slice, const struct db_sample *sample)
{
	return (int64_t)((uint64_t)sample->time - (uint64_t)slice->monotonic +
			 (uint64_t)slice->start);
}
