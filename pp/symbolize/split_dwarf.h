/* Finds the files to which an image's DWARF refers: dwz, .dwo and .dwp files. */
#pragma once

#include "pp/profile/profile.h"
#include "pp/symbolize/symbolizer.h"

/* Hands the worker the files that the lines of these ascending addresses need, and adds them to the
 * symbolizer's used files. A file that is missing or from another build causes a note. */
MUST_USE struct error *split_dwarf_supply(struct symbolizer *symbolizer,
					  const struct profile *profile, uint32_t number,
					  const uint64_t *addresses, size_t count);
