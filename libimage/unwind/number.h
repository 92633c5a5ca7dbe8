/* DWARF's numbers of a fixed size. Every machine that can be unwound is little-endian. */
#pragma once

#include "libbase/cursor.h"

/* Reads a number of 1 to 8 bytes. */
static inline uint64_t cursor_number(struct cursor *c, unsigned size, bool is_signed)
{
	uint64_t value = cursor_fixed(c, size, false);

	return is_signed && size && size < 8 && value >> (8 * size - 1)
		       ? value | UINT64_MAX << 8 * size
		       : value;
}
