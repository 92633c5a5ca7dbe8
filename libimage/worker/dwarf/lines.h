/* Maps addresses to source lines, and to the calls through which they were inlined. The addresses
 * are those of the image's files. They ascend, but may wrap past zero once. */
#pragma once

#include "libimage/elf/elf_file.h"
#include "libimage/protocol.h"

/* Appends the reply to REQUEST_WANTS. */
MUST_USE struct error *lines_list_wants(struct image *image, const uint64_t *addresses,
					size_t count, struct buf *reply);
/* Appends the reply to REQUEST_LINES. */
MUST_USE struct error *lines_find(struct image *image, const uint64_t *addresses, size_t count,
				  enum line_detail detail, struct buf *reply);
