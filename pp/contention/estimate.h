/* Estimates which memory a timer sample accessed, from its registers and nearby instructions. */
#pragma once

#include "pp/contention/operand.h"
#include "pp/query/scan_timeline.h"

/* Set the profile, and leave the rest zero. */
struct estimator {
	const struct profile *profile;
	VEC(struct effect) by_location;
	/* The number of registers in a sample, which identifies the architecture. */
	size_t registers;
};

/* Disassembles the code at the profile's locations. Failures become notes. */
void estimator_prepare(struct estimator *estimator, struct timeline_scan *timeline,
		       struct symbolizer *symbolizer);
/* Returns false if the address cannot be estimated. */
bool estimate_access(const struct estimator *estimator, const struct timed_sample *sample,
		     uint64_t *address, bool *writes);
void estimator_release(struct estimator *estimator);
