/* Making the files of the kernel or a module agree with the offsets that were sampled. */
#pragma once

#include "libimage/elf/elf_file.h"

/* `known` has symbols where the running kernel had them. Sets the image's bias, and places the
 * sections of a module. An image without symbols of its own takes these, and leaves `known` empty.
 */
MUST_USE struct error *placement_settle(struct image *image, struct symtab *known);
