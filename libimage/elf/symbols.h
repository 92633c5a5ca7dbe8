/* The names of an image's code. */
#pragma once

#include "libimage/elf/elf_file.h"

/* Returns the symbols from the image, its debug file, its MiniDebugInfo, Go's table of functions
 * and the PLT. */
const struct symtab *symbols_of(struct image *image);
/* Returns a demangled C++ or Rust name, which the caller frees, or NULL for any other name. */
char *symbol_demangle(const char *name);

/* The name may be NULL. */
typedef void symbol_fn(void *context, const char *name, const GElf_Sym *symbol);

/* Visits every entry in the symbol tables of the image and its debug file. */
void image_each_symbol(const struct image *image, symbol_fn *visit, void *context);
