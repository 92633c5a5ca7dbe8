/* The stubs through which an image calls others, as NAME@plt. */
#pragma once

#include "libimage/elf/elf_file.h"
#include "libimage/naming.h"

/* Adds them to the image's own functions. Their names go into `names`. */
void stubs_add(struct image *image, struct candidates *candidates, struct texts *names);
