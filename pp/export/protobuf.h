/* The wire format of Protocol Buffers. */
#pragma once

#include "libbase/cursor.h"

enum proto_type {
	PROTO_VARINT = 0,
	PROTO_FIXED64 = 1,
	PROTO_BYTES = 2,
	PROTO_FIXED32 = 5,
};

/* Leaves a zero out, as it is the default. */
static inline void proto_number(struct buf *out, unsigned field, uint64_t value)
{
	if (!value)
		return;
	buf_varint(out, field << 3 | PROTO_VARINT);
	buf_varint(out, value);
}

static inline void proto_fixed64(struct buf *out, unsigned field, uint64_t value)
{
	value = htole64(value);
	buf_varint(out, field << 3 | PROTO_FIXED64);
	buf_put(out, &value, sizeof(value));
}

static inline void proto_bytes(struct buf *out, unsigned field, const void *bytes, size_t len)
{
	buf_varint(out, field << 3 | PROTO_BYTES);
	buf_varint(out, len);
	buf_put(out, bytes, len);
}

/* Writes a message, a string or packed numbers, and leaves `inner` empty. */
static inline void proto_inner(struct buf *out, unsigned field, struct buf *inner)
{
	proto_bytes(out, field, inner->data, inner->len);
	inner->len = 0;
}

static inline void proto_list(struct buf *out, unsigned field, const uint64_t *numbers,
			      size_t count)
{
	scoped(buf_release) struct buf inner = { 0 };

	for (unsigned i = 0; i < count; i++)
		proto_number(&inner, i + 1, numbers[i]);
	proto_inner(out, field, &inner);
}

/* Writes a message whose fields are all numbers. The arguments are fields 1, 2 and so on. */
#define PROTO_MESSAGE(out, field, ...)                      \
	proto_list(out, field, (uint64_t[]){ __VA_ARGS__ }, \
		   ARRAY_LEN(((uint64_t[]){ __VA_ARGS__ })))

/* A field has a `value` or `bytes`, depending on its type. The other is empty. */
struct proto_field {
	uint64_t number, value;
	struct cursor bytes;
};

/* Reads a message's next field. A malformed one counts as an overrun. */
static inline struct proto_field proto_next(struct cursor *c)
{
	uint64_t tag = cursor_varint(c);
	struct proto_field field = { .number = tag >> 3, .bytes = cursor_over(NULL, 0) };
	unsigned type = tag & 7;

	if (type == PROTO_VARINT)
		field.value = cursor_varint(c);
	else if (type == PROTO_FIXED64 || type == PROTO_FIXED32)
		field.value = cursor_fixed(c, type == PROTO_FIXED64 ? 8 : 4, false);
	else if (type == PROTO_BYTES)
		field.bytes = cursor_part(c, cursor_varint(c));
	else
		c->overrun = true;
	c->overrun |= !field.number;
	return field;
}
