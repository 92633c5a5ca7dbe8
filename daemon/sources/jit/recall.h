/* Entries that the index of a very long file had to forget. They are read again, but only for the
 * stretches of addresses that have samples. All zeroes is empty. */
#pragma once

#include "daemon/sources/jit/index.h"
#include "libbase/intmap.h"

struct jit_recall {
	struct intmap stretches; /* the wanted address ranges, by number */
	bool is_read;		 /* the index has all entries of those stretches */
	uint64_t version;	 /* the main index's version when they were read */
	struct jit_index index;
};

void jit_recall_want(struct jit_recall *recall, uint64_t address);
/* Returns whether the file must be read. If so, pass all its listings to jit_recall_add(), and then
 * call jit_recall_end(). `version` changes whenever the main index drops entries. */
bool jit_recall_begin(struct jit_recall *recall, uint64_t version);
/* Removes the entries of other stretches from the listing. */
void jit_recall_add(struct jit_recall *recall, struct jit_listing *listing);
void jit_recall_end(struct jit_recall *recall);
/* Whether the index has all entries for that address. */
bool jit_recall_knows(const struct jit_recall *recall, uint64_t address);
void jit_recall_release(struct jit_recall *recall);
