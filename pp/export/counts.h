/* How often each instruction and edge of one build was seen. */
#pragma once

#include "libbase/hash.h"
#include "libbase/symtab.h"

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
