/* From addresses to source lines, and to the calls through which they were inlined. */
#pragma once

#include "libimage/worker/elf_file.h"

/* Appends the reply to REQUEST_LINES. */
MUST_USE struct error *lines_find(struct image *image, const uint64_t *addresses, size_t count,
				  struct buf *reply);
void lines_close(struct image *image);
