/* Stores an array of structs column by column, as differences. A reader steps over columns that it
 * does not know and takes missing ones as zero, so appending a column is a compatible change. */
#pragma once

#include "libbase/cursor.h"

struct column {
	uint16_t offset, size; /* of a 4- or 8-byte member */
	uint16_t repeat;       /* the length, if the member is an array */
	uint16_t limit; /* which of the reader's limits its values must stay below; 0 for none */
};

#define COLUMN(type, member, limit)                                           \
	{                                                                     \
		offsetof(type, member), sizeof(((type *)0)->member), 1, limit \
	}
#define COLUMNS(type, member)                                          \
	{                                                              \
		offsetof(type, member), sizeof((type){ 0 }.member[0]), \
			ARRAY_LEN((type){ 0 }.member), 0               \
	}

struct layout {
	size_t size; /* of the struct */
	const struct column *columns;
	size_t count;
};

#define LAYOUT(type, columns) (&(const struct layout){ sizeof(type), columns, ARRAY_LEN(columns) })

void columns_encode(const struct layout *layout, const void *items, size_t count, struct buf *out);
/* Returns a new array. A value at or above its limit counts as an overrun. */
void *columns_decode(const struct layout *layout, struct cursor *c, const size_t *limits,
		     size_t *count);

/* Fills an empty VEC. */
#define columns_decode_vec(vec, layout, c, limits) \
	((vec)->at = columns_decode(layout, c, limits, &(vec)->len), (vec)->cap = (vec)->len)
