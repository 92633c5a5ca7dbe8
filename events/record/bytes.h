/* Reads numbers in the byte order of the machine that recorded them. */
#pragma once

#include "libbase/cursor.h"

struct perf_bytes {
	struct cursor c;
	bool is_big_endian;
};

static inline uint64_t perf_u64(struct perf_bytes *in)
{
	return in->is_big_endian ? be64toh(cursor_u64(&in->c)) : le64toh(cursor_u64(&in->c));
}

static inline uint32_t perf_u32(struct perf_bytes *in)
{
	return in->is_big_endian ? be32toh(cursor_u32(&in->c)) : le32toh(cursor_u32(&in->c));
}

static inline uint16_t perf_u16(struct perf_bytes *in)
{
	return (uint16_t)cursor_fixed(&in->c, 2, in->is_big_endian);
}

/* Reads a 64-bit field that a record has only if `is_there`. Returns 0 without it. */
static inline uint64_t perf_field(struct perf_bytes *in, uint64_t is_there)
{
	return is_there ? perf_u64(in) : 0;
}

/* Returns the size of one 64-bit field for each set bit. */
static inline size_t perf_fields_size(uint64_t bits)
{
	size_t size = 0;

	for (; bits; bits &= bits - 1)
		size += sizeof(uint64_t);
	return size;
}
