/* The executable part of one address space. All zeroes is empty. */
#pragma once

#include "daemon/proc/mapping.h"

struct region {
	uint64_t start, end;
	int64_t valid_from; /* an earlier sample may have been in something else */
	struct mapped_file *file;
};

static inline bool region_holds(const struct region *region, uint64_t address)
{
	return address >= region->start && address < region->end;
}

struct address_space {
	VEC(struct region) regions; /* sorted and disjoint */
	size_t last_found;
};

/* Takes over a reference to the region's file, and cuts away whatever the region overlaps. */
void address_space_map(struct address_space *space, struct region region);
/* Removes the region that holds `address`, if any. */
void address_space_unmap(struct address_space *space, uint64_t address);
/* The first region that ends above `address`, or NULL. */
struct region *address_space_next(const struct address_space *space, uint64_t address);
/* The last region that starts at or below `address`, or NULL. */
struct region *address_space_previous(const struct address_space *space, uint64_t address);
/* Fills an empty space. */
void address_space_copy(struct address_space *to, const struct address_space *from);
void address_space_release(struct address_space *space);

static inline struct region *address_space_peek(const struct address_space *space, uint64_t address)
{
	if (space->last_found < space->regions.len &&
	    region_holds(&space->regions.at[space->last_found], address))
		return &space->regions.at[space->last_found];
	struct region *region = address_space_next(space, address);

	return region && address >= region->start ? region : NULL;
}

/* Like address_space_peek(), but remembers the region to speed up the next search. */
static inline struct region *address_space_find(struct address_space *space, uint64_t address)
{
	struct region *region = address_space_peek(space, address);

	if (region)
		space->last_found = (size_t)(region - space->regions.at);
	return region;
}

static inline uint64_t region_offset(const struct region *region, uint64_t address)
{
	return address - region->file->mapping.start + region->file->mapping.offset;
}
