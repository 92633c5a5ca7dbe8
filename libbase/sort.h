/* Binary search, and a stable radix sort of structs that begin with a uint64_t key. The sort is
 * inline so that the element size is a constant in each caller. */
#pragma once

#include "libbase/util.h"

/* A binary search: returns the first `index` below `count` for which the condition holds, or
 * `count`. Once the condition holds, it must hold for all later indexes. */
#define FIRST_WHERE(index, count, condition)                      \
	({                                                        \
		size_t low_ = 0;                                  \
		for (size_t high_ = (count); low_ < high_;) {     \
			size_t index = low_ + (high_ - low_) / 2; \
			if (condition)                            \
				high_ = index;                    \
			else                                      \
				low_ = index + 1;                 \
		}                                                 \
		low_;                                             \
	})

#define SORT_BITS 11
#define SORT_RADIX (1U << SORT_BITS)

static inline uint64_t sort_key(const void *items, size_t at, size_t size)
{
	uint64_t key;

	memcpy(&key, (const char *)items + at * size, sizeof(key));
	return key;
}

/* For qsort(), which suits short arrays better than the radix sort does. */
static inline int by_leading_key(const void *left, const void *right)
{
	return COMPARE(sort_key(left, 0, 0), sort_key(right, 0, 0));
}

/* Writes the sorted elements to `result`, and uses `items` as scratch space. */
__attribute__((always_inline)) static inline void sort_into(void *items, void *result, size_t count,
							    size_t size)
{
	char *from = items;
	char *to = result;
	uint64_t differing = 0; /* only digits that differ get a pass */

	for (size_t i = 1; i < count; i++)
		differing |= sort_key(from, i, size) ^ sort_key(from, 0, size);
	for (unsigned shift = 0; shift < 64 && differing >> shift; shift += SORT_BITS) {
		if (!((differing >> shift) % SORT_RADIX))
			continue;
		uint32_t starts[SORT_RADIX + 1] = { 0 };
		char *sorted = to;

		for (size_t i = 0; i < count; i++)
			starts[(sort_key(from, i, size) >> shift) % SORT_RADIX + 1]++;
		for (size_t digit = 1; digit < SORT_RADIX; digit++)
			starts[digit] += starts[digit - 1];
		for (size_t i = 0; i < count; i++)
			memcpy(sorted + size * starts[(sort_key(from, i, size) >> shift) %
						      SORT_RADIX]++,
			       from + i * size, size);
		to = from;
		from = sorted;
	}
	if (from != result && count)
		memcpy(result, from, count * size);
}

__attribute__((always_inline)) static inline void sort_by_key(void *items, size_t count,
							      size_t size)
{
	size_t sorted = 1;

	while (sorted < count && sort_key(items, sorted - 1, size) <= sort_key(items, sorted, size))
		sorted++;
	if (sorted >= count)
		return;
	scoped(free_pointer) void *copy = erealloc(NULL, count, size);

	memcpy(copy, items, count * size);
	sort_into(copy, items, count, size);
}
