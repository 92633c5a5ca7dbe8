/* Aligns the addresses in a kernel or module file with the offsets that were sampled. */
#pragma once

#include "libimage/elf/elf_file.h"

/* `known` has symbols at their offsets in the running kernel. Sets the image's bias, and places the
 * sections of a module. An image without a symbol table takes over `known`, and leaves it empty. */
MUST_USE struct error *placement_settle(struct image *image, struct symtab *known);
