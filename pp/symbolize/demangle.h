/* From the stored text of symbols to what people are shown. */
#pragma once

#include "pp/profile/profile.h"
#include "pp/symbolize/symbolizer.h"

/* For all places of one image, in order of address: parts each name from its aliases, demangles
 * them, and tells functions of one name apart. */
void demangle_locations(struct symbolizer *symbolizer, struct profile *profile, uint32_t image,
			struct location **locations, size_t count);
