/* Finds files that are successive versions of one file: they have the same base name, their
 * directories differ only in digits, and each was first sampled once the previous one had
 * stopped. */
#pragma once

#include "pp/profile/profile.h"

/* Calls `found` with the path of each later version, and the path of the first version. A profile
 * that is not split by time counts as one time step. */
void versions_find(const struct profile *profiles, size_t count,
		   void (*found)(void *context, const char *path, const char *first),
		   void *context);
