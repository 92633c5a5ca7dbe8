/* Undoing gzip, zlib, xz and zstd, within bounds that real files keep and bombs do not. */
#pragma once

#include "libbase/cursor.h"

/* Whether the bytes start as a gzip, xz or zstd file does. */
bool is_compressed(struct cursor bytes);
/* Fills an empty buffer. `size` is what the result must have, or 0 if nothing says. */
MUST_USE struct error *inflate_bytes(struct cursor packed, uint64_t size, struct buf *out);
