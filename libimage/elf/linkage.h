/* What libbfd knows of an image: its machine, and the slots through which it reaches others. */
#pragma once

#include "libimage/elf/elf_file.h"

/* NULL if the image has no code, or libbfd cannot read it. */
struct bfd *linkage_bfd(struct image *image);
/* NULL if it has none. */
struct bfd_symbol **linkage_dynamic_symbols(struct image *image, long *count);
/* The slots that hold the address of a named function or variable. */
const struct symtab *linkage_slots(struct image *image);
