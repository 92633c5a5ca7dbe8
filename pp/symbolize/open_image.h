/* Handing a sampled image, and its debug file, to the profile's worker. */
#pragma once

#include "libbase/symtab.h"
#include "pp/profile/profile.h"
#include "pp/symbolize/access.h"

struct opened_binary {
	bool has_code;	/* the very content that was sampled was found */
	uint32_t flags; /* image flags, of it and its debug file together */
	int64_t built;	/* its modification time; 0 without code */
	uid_t owner;	/* who could have chosen the paths in it; or OWNER_UNKNOWN, as for a copy */
	const char *no_code; /* without code: why, in words that last as long as the profile */
};

/* Each is cheap, and false if binary_open() would surely be of no use for that. */
bool binary_may_name_more(struct profile *profile, uint32_t image);
bool binary_may_have_lines(const struct profile *profile, uint32_t image);

/* What is wrong with the files goes into the profile's notes. Without `wants_code`, the binary is
 * read only if its debug file cannot do instead. `profile->used` then lists the files that were
 * accepted, and names_find_lines() adds those that it needed. */
struct opened_binary binary_open(struct profile *profile, uint32_t number, bool wants_code);

static inline void location_name(struct location *location, const struct symbol *symbol,
				 uint32_t name)
{
	location->symbol_start = symbol->start;
	location->symbol_size = symbol->size;
	location->raw_name = location->name = name;
}
