/* Gathers the sampled addresses of each binary that has its own debug information, and has their
 * sources kept in rounds. Reading DWARF is dear, so the rounds grow further apart. Use from one
 * thread. */
#pragma once

#include "daemon/images/keep/copier.h"
#include "libbase/intmap.h"

struct round;

/* All zeroes is empty. */
struct rounds {
	struct intmap by_id;
};

/* Returns the next round of an image until the slice ends, or NULL if it needs none. */
struct round *rounds_find(struct rounds *rounds, struct mapped_file *file, const char *id,
			  const struct image_facts *facts);
void round_add(struct round *round, uint64_t address);
/* Starts the rounds that are due. */
void rounds_end_slice(struct rounds *rounds, struct copier *copier);
/* Starts the rounds of the images that are still new, and forgets all. */
void rounds_finish(struct rounds *rounds, struct copier *copier);
