/* Finds a function or variable by its name. */
#pragma once

#include "libimage/elf/elf_file.h"

/* Appends the reply to REQUEST_LOOK_UP. */
void lookup_symbol(struct image *image, const char *name, struct buf *reply);
