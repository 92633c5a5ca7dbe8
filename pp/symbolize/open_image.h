/* Hands a sampled image and its debug file to the symbolizer's worker. */
#pragma once

#include "libbase/symtab.h"
#include "pp/profile/profile.h"
#include "pp/symbolize/access.h"
#include "pp/symbolize/symbolizer.h"

/* Cheap tests that return false if binary_open() cannot find more names, or any lines. */
bool binary_may_name_more(const struct profile *profile, uint32_t image);
bool binary_may_have_lines(const struct profile *profile, uint32_t image);

/* Problems with the files go into the symbolizer's notes. Without `wants_code`, the binary is read
 * only if its debug file is not enough. `symbolizer->used` then lists the files that were accepted,
 * and names_find_lines() adds the files that it needed. */
struct opened_binary binary_open(struct symbolizer *symbolizer, const struct profile *profile,
				 uint32_t number, bool wants_code);

static inline void location_name(struct location *location, const struct symbol *symbol,
				 uint32_t name)
{
	location->symbol_start = symbol->start;
	location->symbol_size = symbol->size;
	location->raw_name = location->name = name;
}
