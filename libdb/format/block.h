/* The unit of checksumming and compression in every database file. See doc/format.md. */
#pragma once

#include "libbase/cursor.h"

#define BLOCK_HEADER_SIZE 12
#define BLOCK_LIMIT ((size_t)512 << 20)

enum block_packing {
	BLOCK_PLAIN,
	BLOCK_NUMBERS, /* deflated without searching for repeats, which columns of numbers lack */
	BLOCK_TEXT,
};

void block_put(struct buf *out, const struct buf *payload, enum block_packing packing);
/* These two write a plain block, whose payload is whatever is appended between the calls. */
size_t block_begin(struct buf *out);
void block_end(struct buf *out, size_t start);
/* Steps over a block that has been verified, and gives up to `size` bytes of its payload. */
struct cursor block_peek(struct cursor *c, uint8_t *room, size_t size);
/* Verifies the next block. `payload` points into the input, or into `scratch` if it was deflated.
 * Without `scratch`, it only verifies. */
MUST_USE struct error *block_get(struct cursor *c, struct buf *scratch, struct cursor *payload);
