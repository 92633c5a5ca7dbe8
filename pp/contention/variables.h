/* Finds the names of the variables and fields at data addresses. */
#pragma once

#include "libdb/format/position.h"
#include "libimage/image.h"
#include "pp/profile/profile.h"
#include "pp/symbolize/symbolizer.h"

/* Takes sorted positions in one image, and fills `found` in the same order. The names are added to
 * the profile's strings. */
void variables_name(struct symbolizer *symbolizer, struct profile *profile,
		    const struct db_position *positions, size_t count, struct variable_at *found);
