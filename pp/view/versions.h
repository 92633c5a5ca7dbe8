/* Which files are later versions of another: their directories differ only in digits, and each was
 * first sampled when the one before had stopped. Other files with one base name are not. */
#pragma once

#include "pp/profile/profile.h"

/* Calls `found` with the path of each later version, and that of the first. */
void versions_find(const struct profile *profile,
		   void (*found)(void *context, const char *path, const char *first),
		   void *context);
