/* An ELF file, and the image that several of them make up. */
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
	struct elf_file mini; /* MiniDebugInfo, once asked for */
	uint64_t bias;	      /* what the files' addresses have more than the client's */
	bool is_classic;      /* its symbols follow OProfile's rules */

	/* Each once asked for. */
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
/* Whether it is a kernel module, or another object that was never linked. */
bool elf_file_is_relocatable(const struct elf_file *file);
/* Whether it ends before its table of sections does. */
bool elf_file_is_cut_short(const struct elf_file *file);
struct cursor elf_file_bytes(const struct elf_file *file);
/* The checksum that .gnu_debuglink keeps. */
uint32_t elf_file_crc(const struct elf_file *file);

/* A section that has contents, or NULL. */
Elf_Scn *elf_file_section(Elf *elf, const char *name);
/* The next such after `after`, which may be NULL. */
Elf_Scn *elf_file_next_section(Elf *elf, Elf_Scn *after, const char *name);
/* With the address at which the section was placed. */
bool elf_file_header(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *out);
/* A section's bytes, inflated, and relocated if it is debug information. Empty for NULL. Valid
 * until the file is closed. */
MUST_USE struct error *elf_file_read(struct elf_file *file, Elf_Scn *section, struct cursor *out);
/* The same by name, and empty if it is missing or cannot be read. */
struct cursor elf_file_contents(struct elf_file *file, const char *name);
