/* Turns the stored text of symbols into the names that are shown. */
#pragma once

#include "pp/profile/profile.h"
#include "pp/symbolize/symbolizer.h"

/* Takes all locations of one image, in order of address. Splits each name from its aliases,
 * demangles them, and tells same-named functions apart. */
void demangle_locations(struct symbolizer *symbolizer, struct profile *profile, uint32_t image,
			struct location **locations, size_t count);
