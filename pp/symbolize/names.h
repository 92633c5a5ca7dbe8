/* What the worker adds to a profile's places. Its failures become notes. */
#pragma once

#include "pp/profile/profile.h"
#include "pp/symbolize/symbolizer.h"

/* Names what the database could not, from debug files installed since; and turns each
 * symbol's stored text into its name, aliases and file. */
void names_complete(struct symbolizer *symbolizer, struct profile *profile);
/* Gives each place its line. */
void names_add_lines(struct symbolizer *symbolizer, struct profile *profile, bool only_selected);
/* For ascending addresses of the image that the worker holds: fills `lines` with positions in the
 * profile's lines, plus one. Leaves it alone where there is none. */
void names_find_lines(struct symbolizer *symbolizer, struct profile *profile, uint32_t image,
		      const uint64_t *addresses, size_t count, uint32_t *lines);
