/* Maps data addresses to the variables and fields that lie there. */
#pragma once

#include "libimage/elf/elf_file.h"

/* Appends the reply to REQUEST_VARIABLES. The addresses ascend. */
void variables_find(struct image *image, const uint64_t *addresses, size_t count,
		    struct buf *reply);
