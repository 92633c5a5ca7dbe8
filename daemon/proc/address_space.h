/* The executable part of one address space. Its regions are kept in small blocks, which copies
 * share until one of them changes a block. So a fork, and a change to a huge address space, both
 * cost little. Use from one thread. */
#pragma once

#include "daemon/proc/mapping.h"

struct region {
	uint64_t start, end;
	int64_t valid_from; /* an earlier sample may have been in something else */
	struct mapped_file *file;
};

/* All zeroes is empty. */
struct address_space {
	size_t count; /* of regions */

	/* Private. No block is empty, and their regions are sorted and disjoint. */
	VEC(struct region_block *) blocks;
	struct region *last_found;
};

/* A region that these return is valid until the space changes. It may belong to copies of the space
 * too. */

/* Returns the first region that ends above `address`, or NULL. */
struct region *address_space_next(const struct address_space *space, uint64_t address);
/* Returns the last region that starts at or below `address`, or NULL. */
struct region *address_space_previous(const struct address_space *space, uint64_t address);

#define address_space_each(region, space)                                  \
	for (struct region *region = address_space_next(space, 0); region; \
	     region = address_space_next(space, region->end))

/* Takes over a reference to the region's file, and cuts away whatever the region overlaps. */
void address_space_map(struct address_space *space, struct region region);
/* Removes the region that holds `address`, if any. */
void address_space_unmap(struct address_space *space, uint64_t address);
/* Fills an empty space. */
void address_space_copy(struct address_space *to, const struct address_space *from);
void address_space_release(struct address_space *space);
/* Returns the bytes that all address spaces and their files take. */
size_t address_spaces_memory(void);

static inline bool region_holds(const struct region *region, uint64_t address)
{
	return address >= region->start && address < region->end;
}

/* Returns the region that holds `address`, or NULL. */
static inline struct region *address_space_peek(const struct address_space *space, uint64_t address)
{
	if (space->last_found && region_holds(space->last_found, address))
		return space->last_found;
	struct region *region = address_space_next(space, address);

	return region && address >= region->start ? region : NULL;
}

/* Like address_space_peek(), but remembers the region to speed up the next search. */
static inline struct region *address_space_find(struct address_space *space, uint64_t address)
{
	struct region *region = address_space_peek(space, address);

	if (region)
		space->last_found = region;
	return region;
}

static inline uint64_t region_offset(const struct region *region, uint64_t address)
{
	return address - region->file->mapping.start + region->file->mapping.offset;
}
