/* Decompresses gzip, zlib, xz and zstd, with size limits that stop decompression bombs. */
#pragma once

#include "libbase/cursor.h"

/* Whether the bytes start as a gzip, xz or zstd file does. */
bool is_compressed(struct cursor bytes);
/* Fills an empty buffer. `size` is the expected size of the result, or 0 if it is unknown. */
MUST_USE struct error *inflate_bytes(struct cursor packed, uint64_t size, struct buf *out);
