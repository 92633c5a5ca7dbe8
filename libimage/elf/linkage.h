/* Reads an image with libbfd: its machine type, dynamic symbols and GOT slots. */
#pragma once

#include "libimage/elf/elf_file.h"

/* Returns NULL if the image has no code file, or libbfd cannot read it. */
struct bfd *linkage_bfd(struct image *image);
/* Returns NULL if the image has no dynamic symbols. */
struct bfd_symbol **linkage_dynamic_symbols(struct image *image, long *count);
/* The slots that hold the address of a named function or variable. */
const struct symtab *linkage_slots(struct image *image);
