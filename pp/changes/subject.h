/* Finds the service that a shift is about. Other services only make room for it, or take the room
 * that it leaves, and their functions keep their proportions. */
#pragma once

#include "pp/causes/culprit.h"
#include "pp/changes/trends.h"

struct subject {
	uint32_t service;
	struct count counts[SIDES];
	/* For each function and image: by how much its weight per nanosecond changed within the
	 * service. The caller frees the array. */
	double *changes;
};

/* `owners` has the service of each context. */
void subject_find(const struct profile *profile, const struct trends *trends,
		  const uint32_t *owners, const struct sides *sides, struct subject *out);
