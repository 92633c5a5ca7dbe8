/* The incidents that `everprof top` shows above its list. */
#pragma once

#include "pp/format/style.h"
#include "pp/incidents/find.h"

/* A zeroed struct has looked for none. */
struct tour {
	struct incidents hour; /* of the hour before `until`, only counted */
	int64_t until;
	struct incidents day; /* those that the user steps through */
	size_t shown;	      /* which of those is in the window, plus one; or 0 */
};

/* Appends lines on the incident that the user went to, or else on those of the window and the hour
 * before it. */
MUST_USE struct error *tour_describe(struct tour *tour, const struct query *query,
				     struct symbolizer *symbolizer, int64_t since, int64_t until,
				     struct page *page);
/* Goes to the next of the incidents in the day before `until`, starting with the worst. Sets `out`
 * to its time. */
MUST_USE struct error *tour_next(struct tour *tour, const struct query *query,
				 struct symbolizer *symbolizer, int64_t until,
				 const struct occurrence **out);
void tour_release(struct tour *tour);
