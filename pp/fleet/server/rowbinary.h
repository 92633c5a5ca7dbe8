/* ClickHouse's RowBinary format. Values are sent only in this format and never in SQL, so no bytes
 * can be taken for SQL. An array is a varint count followed by its elements. */
#pragma once

#include "libbase/strpool.h"
#include "libdb/format/tables.h"

static inline void row_put(struct buf *out, uint64_t value, size_t size)
{
	value = htole64(value);
	buf_put(out, &value, size);
}

static inline void row_put_text(struct buf *out, const char *text)
{
	buf_varint(out, strlen(text));
	buf_puts(out, text);
}

static inline uint64_t row_u64(struct cursor *c)
{
	return le64toh(cursor_u64(c));
}

/* These two mark the cursor as overrun, and return 0, if the value is out of range. */
static inline int64_t row_duration(struct cursor *c)
{
	int64_t duration = (int64_t)row_u64(c);

	c->overrun |= duration < 0;
	return c->overrun ? 0 : duration;
}

static inline int64_t row_time(struct cursor *c)
{
	int64_t time = row_duration(c);

	c->overrun |= time > DB_LATEST_TIME;
	return c->overrun ? 0 : time;
}

static inline uint16_t row_day(struct cursor *c)
{
	return (uint16_t)cursor_fixed(c, 2, false);
}

/* Reads a string, adds it to `pool`, and returns its number there. */
static inline uint32_t row_text(struct cursor *c, struct strpool *pool)
{
	struct cursor bytes = cursor_part(c, cursor_varint(c));
	scoped(free_pointer) char *text =
		bytes.len ? estrndup((const char *)bytes.data, bytes.len) : NULL;

	return strpool_add(pool, text);
}

/* Reads an array's count, and marks the cursor as overrun unless the count is `expected`. */
static inline void row_expect_count(struct cursor *c, uint64_t expected)
{
	uint64_t count = cursor_varint(c);

	c->overrun |= count != expected;
}
