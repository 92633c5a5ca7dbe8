#include "libdb/format/columns.h"

#define MAX_COLUMNS 256
#define MAX_BYTES ((size_t)1 << 30)

static uint64_t load(const uint8_t *member, size_t size)
{
	uint32_t narrow;
	uint64_t wide;

	if (size == sizeof(wide))
		return memcpy(&wide, member, sizeof(wide)), wide;
	return memcpy(&narrow, member, sizeof(narrow)), narrow;
}

static void store(uint8_t *member, size_t size, uint64_t value)
{
	uint32_t narrow = (uint32_t)value;

	if (size == sizeof(value))
		memcpy(member, &value, sizeof(value));
	else
		memcpy(member, &narrow, sizeof(narrow));
}

void columns_encode(const struct layout *layout, const void *items, size_t count, struct buf *out)
{
	size_t total = 0;

	for (size_t i = 0; i < layout->count; i++)
		total += layout->columns[i].repeat;
	buf_varint(out, total);
	buf_varint(out, count);
	for (const struct column *column = layout->columns;
	     column < layout->columns + layout->count; column++) {
		for (size_t element = 0; element < column->repeat; element++) {
			size_t at = column->offset + element * column->size;
			uint64_t previous = 0;

			for (size_t row = 0; row < count; row++, at += layout->size) {
				uint64_t value = load((const uint8_t *)items + at, column->size);

				buf_varint(out, zigzag(value - previous));
				previous = value;
			}
		}
	}
}

void *columns_decode(const struct layout *layout, struct cursor *c, const size_t *limits,
		     size_t *count)
{
	uint32_t stored = cursor_index(c, MAX_COLUMNS);
	/* Bound the row count. Each value takes at least a byte, and every version of a table has
	 * at least half of our columns. */
	size_t least = MAX(MAX(stored, layout->size / (2 * sizeof(uint64_t))), 1);
	size_t rows = cursor_index(c, MIN(cursor_left(c) / least + 1, MAX_BYTES / layout->size));
	uint8_t *items = ecalloc(rows, layout->size);

	for (const struct column *column = layout->columns;
	     column < layout->columns + layout->count; column++) {
		for (size_t element = 0; element < column->repeat; element++) {
			size_t at = column->offset + element * column->size;
			uint64_t value = 0;

			for (size_t row = 0; row < rows; row++, at += layout->size) {
				if (stored)
					value += unzigzag(cursor_varint(c));
				if (column->limit && value >= limits[column->limit])
					c->overrun = true;
				store(items + at, column->size, value);
			}
			stored -= stored > 0;
		}
	}
	for (size_t unknown = stored * rows; unknown && !c->overrun; unknown--)
		cursor_varint(c);
	*count = c->overrun ? 0 : rows;
	return items;
}
