/* Names the PLT stubs, through which an image calls other images, as NAME@plt. */
#pragma once

#include "libimage/elf/elf_file.h"
#include "libimage/naming.h"

/* Adds the stubs to `candidates`, which holds the image's functions. `names` owns their names. */
void stubs_add(struct image *image, struct candidates *candidates, struct texts *names);
