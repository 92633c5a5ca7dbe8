/* The addresses of the functions that a query selects, so that its scan can skip all others.
 * Symbols are selected by their demangled names, which a scan does not have. */
#pragma once

#include "pp/profile/profile.h"

struct wanted_range {
	uint64_t start;
	uint32_t image; /* in `images` */
	uint32_t size;
};

/* All zeroes is empty. */
struct wanted {
	struct strpool images;
	VEC(struct wanted_range) ranges; /* by image and start */
};

/* The ranges of one image that still lie ahead. */
struct wanted_ahead {
	const struct wanted_range *next, *end;
};

/* Takes the selected locations of a profile by symbol. Returns false if one has no name. */
bool wanted_find(const struct profile *profile, struct wanted *out);
struct wanted_ahead wanted_in(const struct wanted *wanted, const struct db_tables *tables,
			      const struct db_image *image);
void wanted_release(struct wanted *wanted);

/* The addresses that are asked about must not decrease. */
static inline bool wanted_has(struct wanted_ahead *ahead, uint64_t address)
{
	while (ahead->next != ahead->end && address >= ahead->next->start &&
	       address - ahead->next->start >= ahead->next->size)
		ahead->next++;
	return ahead->next != ahead->end && address >= ahead->next->start;
}
