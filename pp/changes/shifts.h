/* Finds the times at which a profile shifted, what moved, and what happened then. */
#pragma once

#include "pp/causes/culprit.h"
#include "pp/causes/happenings.h"
#include "pp/changes/steps.h"
#include "pp/changes/subject.h"

#define SHIFTS_MAX_STEPS 8640 /* a day of slices */

/* A function, image or application whose cost moved. SIDE_BASE is the time before the shift. */
struct mover {
	const struct trend *trend;
	struct count counts[SIDES];
	double percent[SIDES];
	double cores[SIDES]; /* negative if the event measures no time */
	double rank;
	bool is_subjects; /* most of its change is in the service that the shift is about */
};

struct shift {
	int64_t since, time, until; /* the sides are [since, time) and [time, until) */
	struct mover all;
	struct mover subject; /* the service that the shift is about */
	uint32_t service;
	struct culprit culprit;
	VEC(struct mover) movers;     /* by kind, the most responsible first */
	struct happenings happenings; /* those that concern the service */

	/* Private. */
	const struct trend *lead;
	struct step_in_series step;
};

/* A zeroed struct is empty. */
struct shifts {
	VEC(struct shift) list; /* in order of time */
	struct happenings happenings;
	struct services services;
	struct trends trends;
	struct query query;
	struct profile profile;	     /* it begins before the range */
	const struct profile *asked; /* has the totals of the range itself */

	/* Private. */
	struct query own_query;
	struct profile own_totals;
};

/* `overview` is an earlier result for the same selection, whose query has the time step to use.
 * A shift near the start of its range is measured against the time before. `least` is the smallest
 * change of share to report, in percentage points. */
MUST_USE struct error *shifts_find(const struct profile *overview, struct symbolizer *symbolizer,
				   double least, struct shifts *out);
void shifts_release(struct shifts *shifts);
