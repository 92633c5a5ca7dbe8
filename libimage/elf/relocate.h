/* The relocations of a kernel module. `placed` has the address of each of its sections. */
#pragma once

#include <gelf.h>

#include "libbase/cursor.h"

struct relocation {
	uint64_t offset; /* in its section */
	uint32_t type;
	bool has_addend;  /* if not, the addend is in the section's bytes */
	uint64_t target;  /* the symbol's address plus the addend */
	const char *name; /* of the symbol; empty for a section */
};

struct relocations {
	struct relocation *at;
	size_t len, cap;
};

/* Fills an empty list, in order of offset. */
void relocations_read(Elf *elf, const uint64_t *placed, Elf_Scn *section, struct relocations *out);
/* Applies the relocations of a debug section to a copy of its bytes. */
MUST_USE struct error *relocate_section(Elf *elf, const uint64_t *placed, Elf_Scn *section,
					struct buf *bytes);
