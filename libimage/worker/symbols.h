/* The names of an image's code. */
#pragma once

#include "libimage/worker/elf_file.h"

/* From .symtab and .dynsym of the image and its debug file, and from its linkage table. */
const struct symtab *symbols_of(struct image *image);
/* A C++ or Rust name as a programmer writes it, to be freed; NULL for any other. */
char *symbol_demangle(const char *name);
