/* The relocations of a kernel module. Its sections must have been placed. */
#pragma once

#include "libimage/elf/elf_file.h"

struct relocation {
	uint64_t offset; /* in its section */
	uint32_t type;
	bool has_addend;  /* else that is in the section's bytes */
	uint64_t target;  /* the symbol's address and the addend */
	const char *name; /* of the symbol; empty for a section */
};

struct relocations {
	struct relocation *at;
	size_t len, cap;
};

/* Fills an empty list, in order of offset. */
void relocations_read(const struct elf_file *file, Elf_Scn *section, struct relocations *out);
/* Applies those of a section of debug information to a copy of its bytes. */
MUST_USE struct error *relocate_section(const struct elf_file *file, Elf_Scn *section,
					struct buf *bytes);
