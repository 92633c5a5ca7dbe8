/* The executable part of one address space. All zeroes is empty. */
#pragma once

#include "daemon/proc/mapping.h"

struct region {
	uint64_t start, end;
	int64_t valid_from; /* an earlier sample may have been in something else */
	struct mapped_file *file;
};

struct space {
	VEC(struct region) regions; /* sorted and disjoint */
	size_t last_found;
};

/* Takes over a reference to the region's file, and cuts away whatever the region overlaps. */
void space_map(struct space *space, struct region region);
/* Removes the region that holds `address`, if any. */
void space_unmap(struct space *space, uint64_t address);
/* The first region that ends above `address`, or NULL. */
struct region *space_next(const struct space *space, uint64_t address);
/* The last region that starts at or below `address`, or NULL. */
struct region *space_previous(const struct space *space, uint64_t address);
/* Fills an empty space. */
void space_copy(struct space *to, const struct space *from);
void space_release(struct space *space);

static inline struct region *space_find(struct space *space, uint64_t address)
{
	if (space->last_found < space->regions.len) {
		struct region *last = &space->regions.at[space->last_found];

		if (address >= last->start && address < last->end)
			return last;
	}
	struct region *region = space_next(space, address);

	if (!region || address < region->start)
		return NULL;
	space->last_found = (size_t)(region - space->regions.at);
	return region;
}

static inline uint64_t region_offset(const struct region *region, uint64_t address)
{
	return address - region->file->mapping.start + region->file->mapping.offset;
}
