/* Handing a sampled image, and its debug file, to the symbolizer's worker. */
#pragma once

#include "libbase/symtab.h"
#include "pp/profile/profile.h"
#include "pp/symbolize/access.h"
#include "pp/symbolize/symbolizer.h"

/* Each is cheap, and false if binary_open() would surely be of no use for that. */
bool binary_may_name_more(const struct profile *profile, uint32_t image);
bool binary_may_have_lines(const struct profile *profile, uint32_t image);

/* What is wrong with the files goes into the symbolizer's notes. Without `wants_code`, the binary
 * is read only if its debug file cannot do instead. `symbolizer->used` then lists the files that
 * were accepted, and names_find_lines() adds those that it needed. */
struct opened_binary binary_open(struct symbolizer *symbolizer, const struct profile *profile,
				 uint32_t number, bool wants_code);

static inline void location_name(struct location *location, const struct symbol *symbol,
				 uint32_t name)
{
	location->symbol_start = symbol->start;
	location->symbol_size = symbol->size;
	location->raw_name = location->name = name;
}
