/* Labels and raw bytes for the listings that imitate objdump. */
#pragma once

#include "libimage/elf/elf_file.h"

/* Appends "1234 <name+0x10>", by the nearest symbol of any kind. */
void objdump_put_address(struct image *image, uint64_t address, struct buf *out);
/* Appends the reply to REQUEST_EXCERPT. */
MUST_USE struct error *objdump_excerpt(struct image *image, uint64_t address, uint64_t size,
				       struct buf *reply);
