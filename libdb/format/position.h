/* Sorts items by image and address, so that they can be visited one image at a time. */
#pragma once

#include "libbase/sort.h"
#include "libdb/format/tables.h"

struct db_position {
	uint64_t address;
	uint32_t image;
	uint32_t index; /* the item's index in the caller's own array */
};

/* Orders by image, then address, and keeps the order of equals. */
void db_positions_sort(struct db_position *positions, size_t count);
/* Returns the sorted positions of the frames, to be freed. */
NOT_NULL struct db_position *db_frames_by_address(const struct db_tables *tables);

static inline uint32_t image_of_item(const void *items, size_t at, size_t size)
{
	uint32_t image;

	memcpy(&image, (const char *)items + at * size + offsetof(struct db_position, image),
	       sizeof(image));
	return image;
}

/* Sorts any structs that begin with an address and an image in the same way. */
__attribute__((always_inline)) static inline void sort_by_image(void *items, size_t count,
								size_t size)
{
	scoped(free_pointer) char *by_image = erealloc(NULL, count, size);
	size_t images = 0;

	for (size_t i = 0; i < count; i++)
		images = MAX(images, (size_t)image_of_item(items, i, size) + 1);
	scoped(free_pointer) size_t *ends = ecalloc(images + 1, sizeof(*ends));

	for (size_t i = 0; i < count; i++)
		ends[image_of_item(items, i, size) + 1]++;
	for (size_t image = 1; image < images; image++)
		ends[image] += ends[image - 1];
	for (size_t i = 0; i < count; i++)
		memcpy(by_image + size * ends[image_of_item(items, i, size)]++,
		       (char *)items + size * i, size);
	for (size_t image = 0, start = 0; image < images; start = ends[image++])
		sort_into(by_image + size * start, (char *)items + size * start,
			  ends[image] - start, size);
}
