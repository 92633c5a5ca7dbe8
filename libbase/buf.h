/* A growable byte buffer, with the encodings that cursor.h reads. A zeroed one is empty. */
#pragma once

#include <endian.h>

#include "libbase/util.h"

struct buf {
	uint8_t *data;
	size_t len, cap;
};

/* Makes room for `more` bytes and returns their address; the caller then advances `len`. */
static inline uint8_t *buf_room(struct buf *buf, size_t more)
{
	if (!buf->data || buf->cap - buf->len < more)
		buf->data = vec_grow(buf->data, &buf->cap, buf->len + more, 1);
	return buf->data + buf->len;
}

static inline void buf_put(struct buf *buf, const void *bytes, size_t len)
{
	if (len)
		memcpy(buf_room(buf, len), bytes, len);
	buf->len += len;
}

static inline void buf_byte(struct buf *buf, uint8_t byte)
{
	buf_put(buf, &byte, 1);
}

static inline void buf_le32(struct buf *buf, uint32_t value)
{
	value = htole32(value);
	buf_put(buf, &value, sizeof(value));
}

/* Unsigned LEB128. */
static inline void buf_varint(struct buf *buf, uint64_t value)
{
	uint8_t *out = buf_room(buf, 10);

	for (; value >= 0x80; value >>= 7)
		*out++ = (uint8_t)(value | 0x80);
	*out++ = (uint8_t)value;
	buf->len = (size_t)(out - buf->data);
}

/* Encodes a two's-complement difference so that small ones of either sign stay small. */
static inline uint64_t zigzag(uint64_t difference)
{
	return (difference << 1) ^ (0 - (difference >> 63));
}

/* Appends the text and its terminating NUL. */
static inline void buf_string(struct buf *buf, const char *text)
{
	buf_put(buf, text, strlen(text) + 1);
}

/* Appends the text without a NUL. */
static inline void buf_puts(struct buf *buf, const char *text)
{
	buf_put(buf, text, strlen(text));
}

PRINTF(2) void buf_printf(struct buf *buf, const char *format, ...);
/* Returns the contents as a C string, valid until the buffer next changes. */
char *buf_text(struct buf *buf);
void buf_release(struct buf *buf);
