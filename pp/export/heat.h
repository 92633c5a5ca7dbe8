/* How hot each instruction of one build is, as the exports for optimisers need it. It comes from
 * samples, or from the branch records of an import, which also tell how control flowed. */
#pragma once

#include "libbase/symtab.h"
#include "pp/profile/profile.h"
#include "pp/symbolize/symbolizer.h"

struct heat_spot {
	uint64_t address;
	uint64_t count; /* samples of average weight; or from branch records, how often it ran */
};

struct heat_edge {
	uint64_t to;
	uint64_t from; /* DB_NO_ADDRESS if it is in another image */
	uint64_t count;
};

struct heat_edges {
	struct heat_edge *at;
	size_t len, cap;
	struct hash_index index;
};

/* All zeroes is empty. The lists are in order of their first member. */
struct heat {
	uint32_t image;
	uint32_t image_flags; /* as in libimage/facts.h */
	bool has_branches;
	/* With branch records, this has every instruction of each function that ran. */
	SET(struct heat_spot) spots;
	struct heat_edges taken;
	struct heat_edges fallen; /* from the end of a basic block into the one after it */
	struct symtab functions;  /* only with branch records */
};

/* Fails unless the profile has one build of one image, and leaves that open in the worker. A
 * profile with BY_STACK must be of the branch records. `tool` is for messages. */
MUST_USE struct error *heat_measure(const struct profile *profile, struct symbolizer *symbolizer,
				    const char *tool, struct heat *out);
void heat_release(struct heat *heat);
