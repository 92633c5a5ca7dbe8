/* Reads ELF files. An image consists of a binary and its debug files. */
#pragma once

#include <gelf.h>

#include "libbase/symtab.h"
#include "libimage/facts.h"

struct elf_file {
	Elf *elf; /* NULL when there is no file */
	bool big_endian;
	uint64_t *placed; /* the address of each section of a relocatable file, once it is placed */

	/* Private. */
	struct buf inflated;
	VEC(struct section_copy) copies;
};

/* A worker's process serves one image and then ends, so nothing here is ever released. */
struct image {
	struct elf_file code, debug;
	struct elf_file mini; /* MiniDebugInfo, loaded on first use */
	uint64_t bias;	      /* an address in the files minus the client's address */
	bool is_classic;      /* its symbols follow OProfile's rules */

	/* These are loaded on first use. */
	struct bfd *bfd; /* of `code` */
	struct symtab symbols;
	struct symtab slots;  /* of the global offset table */
	struct symtab labels; /* of code and data, as objdump shows addresses */
	struct debug_info *debug_info;
};

/* Takes over `fd`. The file may be compressed as a whole. */
MUST_USE struct error *elf_file_open(struct elf_file *file, int fd);
MUST_USE struct error *elf_file_inflate(struct elf_file *file, struct cursor packed);
void elf_file_close(struct elf_file *file);
/* Whether the file is a kernel module, or another object that was never linked. */
bool elf_file_is_relocatable(const struct elf_file *file);
/* Whether the file ends before the end of its section table. */
bool elf_file_is_cut_short(const struct elf_file *file);
struct cursor elf_file_bytes(const struct elf_file *file);
/* The checksum that .gnu_debuglink keeps. */
uint32_t elf_file_crc(const struct elf_file *file);

/* Returns the first section with this name that has contents, or NULL. */
Elf_Scn *elf_file_section(Elf *elf, const char *name);
/* Like elf_file_section(), but starts after the section `after`, which may be NULL. */
Elf_Scn *elf_file_next_section(Elf *elf, Elf_Scn *after, const char *name);
/* Reads a section's header. If the file was placed, sh_addr is the section's placed address. */
bool elf_file_header(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *out);
/* Returns a section's bytes as they are in the file. A NULL section is empty. */
struct cursor elf_file_raw(Elf_Scn *section);
/* Reads a section's bytes, inflated, and relocated if they are debug information. A NULL section is
 * empty. The bytes are valid until the file is closed. */
MUST_USE struct error *elf_file_read(struct elf_file *file, Elf_Scn *section, struct cursor *out);
/* Like elf_file_read(), by name. Returns no bytes if the section is missing or unreadable. */
struct cursor elf_file_contents(struct elf_file *file, const char *name);
