/* From a name to an address. */
#pragma once

#include "libimage/worker/elf_file.h"

/* Appends the reply to REQUEST_LOOK_UP. */
void lookup_symbol(struct image *image, const char *name, struct buf *reply);

/* The name may be NULL. */
typedef void symbol_fn(void *context, const char *name, const GElf_Sym *symbol);

/* Visits every entry of the symbol tables of its files. */
void image_each_symbol(const struct image *image, symbol_fn *visit, void *context);
