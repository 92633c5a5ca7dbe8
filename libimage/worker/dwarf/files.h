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
/* Appends an entry to a REQUEST_WANTS reply if the shared dwz file is missing. */
void debug_info_want_shared(struct image *image, struct buf *reply);
/* Appends an entry to a REQUEST_WANTS reply if a skeleton's split unit is missing. */
void debug_info_want_split(const struct entry *root, struct buf *reply);
/* Takes over `fd`. Refuses a file that supplies none of the missing parts. */
MUST_USE struct error *debug_info_supply(struct debug_info *info, enum supplement kind, int fd);
