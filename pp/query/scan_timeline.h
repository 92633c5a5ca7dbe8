/* Queries over the single samples of the timeline. Each visit reads the samples again, so memory
 * use does not grow with their number. */
#pragma once

#include "libdb/format/samples.h"
#include "pp/query/run.h"

/* Valid only during the call of the sample_fn. */
struct timed_sample {
	const struct db_sample *stored; /* its numbers refer to the segment, not the profile */
	const struct db_detail *detail; /* all zeroes if the sample has no detail */
	const struct db_slice *slice;
	struct cursor bytes;		    /* the detail's bytes */
	uint32_t flags;			    /* of the slice's setup */
	uint32_t context, location, caller; /* as in struct bucket */
	uint32_t data_image;		    /* plus one */
};

typedef void sample_fn(void *context, const struct timed_sample *sample);

struct timeline_scan;

/* Like query_run(), but over the timeline. The profile must outlive `out`, which must be freed even
 * after an error. */
MUST_USE struct error *timeline_query_run(const struct query *query, struct symbolizer *symbolizer,
					  struct profile *profile, struct timeline_scan **out);
/* Fails if the range has samples but no timeline. Warns if the timeline has only some of them. */
MUST_USE struct error *timeline_check_held(const struct timeline_scan *ts);
/* Visits the selected samples: slice by slice, and in order of time within each. */
void timeline_visit(struct timeline_scan *ts, sample_fn *visit, void *context);
void timeline_scan_free(struct timeline_scan *ts); /* accepts NULL */

static inline int64_t sample_wall_time(const struct db_slice *slice, const struct db_sample *sample)
{
	return (int64_t)((uint64_t)sample->time - (uint64_t)slice->monotonic +
			 (uint64_t)slice->start);
}
