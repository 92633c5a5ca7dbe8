/* Adds names and lines to a profile's locations. Failures of the worker become notes. */
#pragma once

#include "pp/profile/profile.h"
#include "pp/symbolize/symbolizer.h"

/* Names the locations that the database could not, from debug files installed since. Then turns
 * each symbol's stored text into its name, aliases and file. */
void names_complete(struct symbolizer *symbolizer, struct profile *profile);
/* Whether there is a debug file for an image whose unnamed code the profile has as one location. */
bool names_are_lumped(struct symbolizer *symbolizer, const struct profile *profile);
/* Sets each location's line. */
void names_add_lines(struct symbolizer *symbolizer, struct profile *profile, bool only_selected);
/* Takes ascending addresses of the image that the worker holds. Fills `lines` with positions in the
 * profile's lines, plus one, or 0 for no line. After a failure, `lines` is unchanged. */
void names_find_lines(struct symbolizer *symbolizer, struct profile *profile, uint32_t image,
		      const uint64_t *addresses, size_t count, uint32_t *lines);
