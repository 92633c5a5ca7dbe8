/* The bounds-checked reader for all untrusted bytes. After an overrun, every read returns zero or
 * an empty string, so check once per record, before acting on the values. */
#pragma once

#include "libbase/buf.h"
#include "libbase/error.h"

struct cursor {
	const uint8_t *data;
	size_t len, at;
	bool overrun;
};

static inline struct cursor cursor_over(const void *data, size_t len)
{
	return (struct cursor){ .data = data ? data : "", .len = len };
}

static inline struct cursor cursor_of(const struct buf *buf)
{
	return cursor_over(buf->data, buf->len);
}

static inline size_t cursor_left(const struct cursor *c)
{
	return c->overrun ? 0 : c->len - c->at;
}

/* Steps over `len` bytes and returns their address, or NULL after an overrun. */
static inline const uint8_t *cursor_take(struct cursor *c, uint64_t len)
{
	c->overrun |= c->len - c->at < len;
	if (c->overrun)
		return NULL;
	c->at += len;
	return c->data + c->at - len;
}

/* Steps over `len` bytes and returns a cursor over them. */
static inline struct cursor cursor_part(struct cursor *c, uint64_t len)
{
	const uint8_t *data = cursor_take(c, len);
	struct cursor part = cursor_over(data, data ? len : 0);

	part.overrun = !data;
	return part;
}

static inline void cursor_copy(struct cursor *c, void *out, size_t len)
{
	const uint8_t *data = cursor_take(c, len);

	if (data)
		memcpy(out, data, len);
	else
		memset(out, 0, len);
}

static inline uint8_t cursor_byte(struct cursor *c)
{
	const uint8_t *byte = cursor_take(c, 1);

	return byte ? *byte : 0;
}

static inline uint32_t cursor_u32(struct cursor *c) /* host order */
{
	uint32_t value;

	cursor_copy(c, &value, sizeof(value));
	return value;
}

static inline uint64_t cursor_u64(struct cursor *c) /* host order */
{
	uint64_t value;

	cursor_copy(c, &value, sizeof(value));
	return value;
}

static inline uint32_t cursor_le32(struct cursor *c)
{
	return le32toh(cursor_u32(c));
}

static inline uint64_t cursor_varint(struct cursor *c)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64 && !c->overrun && c->at < c->len; shift += 7) {
		uint8_t byte = c->data[c->at++];

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	c->overrun = true;
	return 0;
}

static inline uint64_t unzigzag(uint64_t value)
{
	return (value >> 1) ^ (0 - (value & 1));
}

/* Reads a varint that must be below `limit`. A larger value counts as an overrun. */
static inline uint32_t cursor_index(struct cursor *c, size_t limit)
{
	uint64_t value = cursor_varint(c);

	c->overrun |= value >= limit || value > UINT32_MAX;
	return c->overrun ? 0 : (uint32_t)value;
}

/* Reads the number of items that follow. Each item takes at least a byte, so the count cannot
 * exceed the bytes left, which bounds what callers allocate. */
static inline uint32_t cursor_count(struct cursor *c)
{
	return cursor_index(c, cursor_left(c));
}

/* Reads a NUL-terminated string, without copying it. */
static inline const char *cursor_string(struct cursor *c)
{
	const char *text = (const char *)c->data + c->at;

	return cursor_take(c, strnlen(text, cursor_left(c)) + 1) ? text : "";
}

/* Reads an unsigned number of up to eight bytes. */
static inline uint64_t cursor_fixed(struct cursor *c, size_t size, bool big_endian)
{
	const uint8_t *bytes = cursor_take(c, size);
	uint64_t value = 0;

	for (size_t i = 0; bytes && i < size; i++)
		value = value << 8 | bytes[big_endian ? i : size - 1 - i];
	return value;
}

/* Signed LEB128, in two's complement. */
static inline uint64_t cursor_signed(struct cursor *c)
{
	size_t start = c->at;
	uint64_t value = cursor_varint(c);
	size_t bits = 7 * (c->at - start);

	return bits && bits < 64 && value >> (bits - 1) ? value | (UINT64_MAX << bits) : value;
}

/* Returns a copy of the cursor, advanced by `offset` bytes. */
static inline struct cursor cursor_from(struct cursor c, uint64_t offset)
{
	cursor_take(&c, offset);
	return c;
}

/* Returns the string `offset` bytes ahead, or an empty string if there is none. */
static inline const char *cursor_string_at(struct cursor c, uint64_t offset)
{
	cursor_take(&c, offset);
	return cursor_string(&c);
}

MUST_USE static inline struct error *cursor_check(const struct cursor *c, const char *what)
{
	return c->overrun ? error_corrupt("malformed %s at byte %zu", what, c->at) : NULL;
}
