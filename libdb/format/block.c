#include "libdb/format/block.h"

#define ZLIB_CONST
#include <zlib.h>

#define WORTH_DEFLATING 256

/* Readers reject a block beyond these limits as a decompression bomb, so writers store such a
 * payload plain. */
static bool is_plausible(size_t stored_size, size_t size)
{
	return size <= BLOCK_LIMIT && (size <= (8 << 20) || size / 100 <= stored_size);
}

static uint32_t checksum(const uint8_t *header, const uint8_t *stored, size_t len)
{
	return (uint32_t)crc32_z(crc32_z(0, header, 8), stored, len);
}

/* Returns the deflated size, or 0 if deflating saves nothing. `out` has room for the payload. */
static size_t deflate_into(uint8_t *out, const struct buf *payload, enum block_packing packing)
{
	z_stream stream = { .next_in = payload->data,
			    .avail_in = (uInt)payload->len,
			    .next_out = out,
			    .avail_out = (uInt)payload->len - 1 };

	if (deflateInit2(&stream, 1, Z_DEFLATED, -15, 7,
			 packing == BLOCK_NUMBERS ? Z_RLE : Z_DEFAULT_STRATEGY) != Z_OK)
		return 0;
	size_t size = deflate(&stream, Z_FINISH) == Z_STREAM_END ? stream.total_out : 0;

	deflateEnd(&stream);
	return size;
}

size_t block_begin(struct buf *out)
{
	buf_room(out, BLOCK_HEADER_SIZE);
	out->len += BLOCK_HEADER_SIZE;
	return out->len - BLOCK_HEADER_SIZE;
}

static void fill_header(struct buf *out, size_t start, size_t payload_size)
{
	size_t stored = out->len - start - BLOCK_HEADER_SIZE;

	out->len = start;
	buf_le32(out, (uint32_t)stored);
	buf_le32(out, (uint32_t)payload_size);
	buf_le32(out, checksum(out->data + start, out->data + start + BLOCK_HEADER_SIZE, stored));
	out->len += stored;
}

void block_end(struct buf *out, size_t start)
{
	fill_header(out, start, out->len - start - BLOCK_HEADER_SIZE);
}

void block_put(struct buf *out, const struct buf *payload, enum block_packing packing)
{
	size_t start = block_begin(out);
	size_t size = 0;

	if (packing != BLOCK_PLAIN && payload->len >= WORTH_DEFLATING)
		size = deflate_into(buf_room(out, payload->len), payload, packing);
	size = is_plausible(size, payload->len) ? size : 0;
	out->len += size;
	if (!size)
		buf_put(out, payload->data, payload->len);
	fill_header(out, start, payload->len);
}

static bool inflate_into(struct buf *out, struct cursor stored, size_t size)
{
	out->len = 0;
	z_stream stream = { .next_in = stored.data,
			    .avail_in = (uInt)stored.len,
			    .next_out = buf_room(out, size),
			    .avail_out = (uInt)size };

	if (inflateInit2(&stream, -15) != Z_OK)
		return false;
	bool whole = inflate(&stream, Z_FINISH) == Z_STREAM_END && stream.total_out == size;

	inflateEnd(&stream);
	out->len = whole ? size : 0;
	return whole;
}

struct cursor block_peek(struct cursor *c, uint8_t *room, size_t size)
{
	uint32_t stored_size = cursor_le32(c);
	bool is_plain = cursor_le32(c) == stored_size;

	cursor_le32(c);
	struct cursor stored = cursor_part(c, stored_size);
	z_stream stream = { .next_in = stored.data,
			    .avail_in = (uInt)stored.len,
			    .next_out = room,
			    .avail_out = (uInt)size };

	if (is_plain)
		return stored;
	if (inflateInit2(&stream, -15) == Z_OK) {
		inflate(&stream, Z_SYNC_FLUSH);
		inflateEnd(&stream);
	}
	return cursor_over(room, stream.total_out);
}

struct error *block_get(struct cursor *c, struct buf *scratch, struct cursor *payload)
{
	size_t start = c->at;
	uint32_t stored_size = cursor_le32(c);
	uint32_t size = cursor_le32(c);
	uint32_t expected = cursor_le32(c);

	*payload = cursor_part(c, stored_size);
	if (c->overrun)
		return error_corrupt("the block at byte %zu is cut short", start);
	if (checksum(c->data + start, payload->data, stored_size) != expected)
		return error_corrupt("the block at byte %zu fails its checksum", start);
	if (size == stored_size || !scratch)
		return NULL;
	if (!is_plausible(stored_size, size))
		return error_corrupt("the block at byte %zu would inflate beyond all reason",
				     start);
	if (!inflate_into(scratch, *payload, size))
		return error_corrupt("the block at byte %zu does not inflate", start);
	*payload = cursor_of(scratch);
	return NULL;
}
