/* What libbfd knows of an image: its machine, and the stubs and slots through which it calls
 * other images. */
#pragma once

#include "libimage/naming.h"
#include "libimage/worker/elf_file.h"

/* NULL if the image has no code, or libbfd cannot read it. */
struct bfd *linkage_bfd(struct image *image);
void linkage_close(struct image *image);
/* Adds the procedure linkage table's stubs, as NAME@plt. Their names go into `names`. */
void linkage_add_stubs(struct image *image, struct candidates *candidates, struct texts *names);
/* The slots that hold the address of a named function or variable. */
const struct symtab *linkage_slots(struct image *image);
