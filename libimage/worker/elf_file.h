/* An ELF file, and the image that one or two of them make up. */
#pragma once

#include <gelf.h>

#include "libbase/symtab.h"
#include "libimage/facts.h"

struct elf_file {
	Elf *elf; /* NULL when there is no file */
	int fd;
};

struct image {
	struct elf_file code, debug;
	struct bfd *bfd;       /* of `code`, once asked for */
	struct symtab symbols; /* once asked for */
	struct symtab slots;   /* of the global offset table, once asked for */
	struct Dwarf *dwarf;   /* once asked for */
};

/* Takes over `fd`. */
MUST_USE struct error *elf_file_open(struct elf_file *file, int fd);
void elf_file_close(struct elf_file *file);
void elf_file_describe(const struct elf_file *file, struct image_facts *out);
/* A section that has contents, or NULL. */
Elf_Scn *elf_file_section(Elf *elf, const char *name);
/* The checksum that .gnu_debuglink keeps. */
uint32_t elf_file_crc(const struct elf_file *file);
