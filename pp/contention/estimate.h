/* Which memory a timer's sample was about, from its registers and the instructions around it. */
#pragma once

#include "pp/contention/operand.h"
#include "pp/query/scan_timeline.h"

/* Set the profile, and leave the rest zero. */
struct estimator {
	const struct profile *profile;
	VEC(struct effect) by_location;
	size_t registers; /* how many the samples have, which tells the machine */
};

/* Reads the code of the profile's places. What fails is a note. */
void estimator_prepare(struct estimator *estimator, struct timeline_scan *timeline,
		       struct symbolizer *symbolizer);
/* Gives false if no address can be told. */
bool estimate_access(const struct estimator *estimator, const struct timed_sample *sample,
		     uint64_t *address, bool *writes);
void estimator_release(struct estimator *estimator);
