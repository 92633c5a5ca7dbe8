#include "libimage/elf/inflate.h"

#define ZLIB_CONST
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include "libbase/text/text.h"

#define ALWAYS_ALLOWED (UINT64_C(64) << 20)
#define HIGHEST_RATIO 100
#define LARGEST_RESULT (UINT64_C(3) << 30)
#define XZ_MEMORY (UINT64_C(256) << 20)

#define GZIP_MAGIC "\x1f\x8b"
#define XZ_MAGIC "\xfd\x37zXZ"
#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"

static bool starts_with(struct cursor bytes, const char *magic)
{
	return bytes.len >= strlen(magic) && memcmp(bytes.data, magic, strlen(magic)) == 0;
}

bool is_compressed(struct cursor bytes)
{
	return starts_with(bytes, GZIP_MAGIC) || starts_with(bytes, XZ_MAGIC) ||
	       starts_with(bytes, ZSTD_MAGIC);
}

/* Returns false once the result is over `max`. */
static bool make_room(struct buf *out, uint64_t max)
{
	if (out->len == out->cap && out->len <= max) {
		out->cap = (size_t)MIN(2 * (uint64_t)out->cap + 65536, max + 1);
		out->data = erealloc(out->data, out->cap, 1);
	}
	return out->len <= max;
}

static bool inflate_zlib(struct cursor in, uint64_t max, struct buf *out)
{
	z_stream stream = { .next_in = in.data, .avail_in = (uInt)MIN(in.len, UINT32_MAX) };
	int result = inflateInit2(&stream, MAX_WBITS + 32); /* either header */

	while (result == Z_OK && make_room(out, max)) {
		stream.next_out = out->data + out->len;
		stream.avail_out = (uInt)(out->cap - out->len);
		result = inflate(&stream, Z_NO_FLUSH);
		out->len = out->cap - stream.avail_out;
	}
	inflateEnd(&stream);
	return result == Z_STREAM_END;
}

static bool inflate_xz(struct cursor in, uint64_t max, struct buf *out)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = lzma_stream_decoder(&stream, XZ_MEMORY, 0);

	stream.next_in = in.data;
	stream.avail_in = in.len;
	while (result == LZMA_OK && make_room(out, max)) {
		stream.next_out = out->data + out->len;
		stream.avail_out = out->cap - out->len;
		result = lzma_code(&stream, LZMA_FINISH);
		out->len = out->cap - stream.avail_out;
	}
	lzma_end(&stream);
	return result == LZMA_STREAM_END;
}

/* Linkers that compress in parallel write several frames. */
static bool inflate_zstd(struct cursor in, uint64_t max, struct buf *out)
{
	ZSTD_DStream *stream = ZSTD_createDStream();
	ZSTD_inBuffer from = { in.data, in.len, 0 };
	bool done = false;

	while (stream && !done && make_room(out, max)) {
		ZSTD_outBuffer to = { out->data, out->cap, out->len };
		size_t missing = ZSTD_decompressStream(stream, &to, &from);

		out->len = to.pos;
		done = !missing && from.pos == from.size;
		if (ZSTD_isError(missing) || (from.pos == from.size && to.pos < to.size))
			break;
	}
	ZSTD_freeDStream(stream);
	return done;
}

struct error *inflate_bytes(struct cursor packed, uint64_t size, struct buf *out)
{
	uint64_t bound = MIN(ALWAYS_ALLOWED + HIGHEST_RATIO * (uint64_t)packed.len, LARGEST_RESULT);
	uint64_t max = size ? size : bound;
	bool whole = false;

	if (size <= bound) {
		out->data = erealloc(NULL, out->cap = (size_t)size + 1, 1);
		whole = starts_with(packed, XZ_MAGIC)	  ? inflate_xz(packed, max, out)
			: starts_with(packed, ZSTD_MAGIC) ? inflate_zstd(packed, max, out)
							  : inflate_zlib(packed, max, out);
	}
	bool is_bomb = size > bound || out->len > bound;

	if (whole && !is_bomb && (!size || out->len == size))
		return NULL;
	buf_release(out);
	return is_bomb ? error_corrupt("it would inflate to more than %s", show_bytes(bound).text)
		       : error_corrupt("its compressed data is damaged");
}
