/* An image's DWARF, and the further files to which it refers. The client opens those. */
#pragma once

#include "libimage/protocol.h"
#include "libimage/worker/dwarf/units.h"

struct debug_info {
	struct dwarf dwarf; /* without units if the image has none */
	struct elf_file *file;
	uint64_t lowest; /* where code begins; linkers put what they dropped below it */
};

/* Reads `image->debug_info`, if that was not done yet. */
MUST_USE struct error *debug_info_open(struct image *image);
/* Appends a want, as in the reply to REQUEST_WANTS, if the file of dwz is missing. */
void debug_info_want_shared(struct debug_info *info, struct buf *reply);
/* The same for the other half of a unit. */
void debug_info_want_split(const struct entry *root, struct buf *reply);
/* Takes over `fd`. Refuses a file that holds nothing that is missing. */
MUST_USE struct error *debug_info_supply(struct debug_info *info, enum supplement kind, int fd);
