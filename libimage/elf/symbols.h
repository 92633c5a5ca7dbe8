/* The names of an image's code. */
#pragma once

#include "libimage/elf/elf_file.h"

/* From the symbol tables of the image, its debug file and its MiniDebugInfo, from Go's table of
 * functions, and from the linkage table. */
const struct symtab *symbols_of(struct image *image);
/* A C++ or Rust name as a programmer writes it, to be freed; NULL for any other. */
char *symbol_demangle(const char *name);

/* The name may be NULL. */
typedef void symbol_fn(void *context, const char *name, const GElf_Sym *symbol);

/* Visits every entry of the symbol tables of its files. */
void image_each_symbol(const struct image *image, symbol_fn *visit, void *context);
