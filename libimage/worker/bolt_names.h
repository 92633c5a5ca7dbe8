/* Names functions as BOLT does. A global one has its symbol's name. A local one has NAME/N, where N
 * counts the local symbols of that name from 1, in order of address. */
#pragma once

#include "libimage/elf/elf_file.h"

/* Fills an empty table from .symtab. */
void bolt_names_read(const struct image *image, struct symtab *out);
