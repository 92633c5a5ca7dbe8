/* Finds the times at which a profile shifted, what moved, and what happened then. */
#pragma once

#include "pp/changes/culprit.h"
#include "pp/changes/happenings.h"
#include "pp/changes/steps.h"
#include "pp/changes/trends.h"
#include "pp/compare/difference.h"
#include "pp/symbolize/symbolizer.h"

#define SHIFTS_MAX_STEPS 8640 /* a day of slices */

/* A function, image or application whose share moved. SIDE_BASE is the time before the shift. */
struct mover {
	const struct trend *trend;
	struct count counts[SIDES];
	double percent[SIDES];
	double cores[SIDES]; /* negative if the event measures no time */
	double rank;
};

struct shift {
	int64_t since, time, until; /* the sides are [since, time) and [time, until) */
	struct mover all;
	struct culprit culprit;
	VEC(struct mover) movers;	/* by kind, the most responsible first */
	int64_t near_since, near_until; /* happenings in this range are listed with the shift */

	/* Private. */
	const struct trend *lead;
	struct step_in_series step;
};

/* A zeroed struct is empty. */
struct shifts {
	VEC(struct shift) list; /* in order of time */
	struct happenings happenings;
	struct trends trends;
	struct query query;
	struct profile profile;
};

/* `overview` is an earlier result for the same selection, whose query has the time step to use.
 * `least` is the smallest change of share to report, in percentage points. */
MUST_USE struct error *shifts_find(const struct profile *overview, struct symbolizer *symbolizer,
				   double least, struct shifts *out);
bool shift_is_near(const struct shift *shift, const struct happening *happening);
void shifts_release(struct shifts *shifts);
