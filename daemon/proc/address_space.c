#include "daemon/proc/address_space.h"

#include "libbase/sort.h"

/* Unmapping goes unreported, so a process that keeps mapping new addresses would grow for ever. */
#define MAX_REGIONS 65536

static size_t position(const struct address_space *space, uint64_t address)
{
	return FIRST_WHERE(i, space->regions.len, space->regions.at[i].end > address);
}

struct region *address_space_next(const struct address_space *space, uint64_t address)
{
	size_t at = position(space, address);

	return at < space->regions.len ? &space->regions.at[at] : NULL;
}

struct region *address_space_previous(const struct address_space *space, uint64_t address)
{
	size_t after = FIRST_WHERE(i, space->regions.len, space->regions.at[i].start > address);

	return after ? &space->regions.at[after - 1] : NULL;
}

void address_space_map(struct address_space *space, struct region region)
{
	if (region.end <= region.start) {
		mapped_file_unref(region.file);
		return;
	}
	if (space->regions.len >= MAX_REGIONS)
		address_space_release(space); /* the next sample triggers a rescan of /proc */
	size_t first = position(space, region.start);
	size_t end = first;
	struct region pieces[3];
	size_t count = 0;

	while (end < space->regions.len && space->regions.at[end].start < region.end)
		end++;
	if (end > first && space->regions.at[first].start < region.start) {
		pieces[count] = space->regions.at[first];
		pieces[count].end = region.start;
		mapped_file_ref(pieces[count++].file);
	}
	pieces[count++] = region;
	if (end > first && space->regions.at[end - 1].end > region.end) {
		pieces[count] = space->regions.at[end - 1];
		pieces[count].start = region.end;
		mapped_file_ref(pieces[count++].file);
	}
	for (size_t i = first; i < end; i++)
		mapped_file_unref(space->regions.at[i].file);
	size_t after = space->regions.len - end;

	space->regions.len = first + count + after;
	vec_reserve(&space->regions, space->regions.len);
	memmove(&space->regions.at[first + count], &space->regions.at[end], after * sizeof(region));
	memcpy(&space->regions.at[first], pieces, count * sizeof(region));
}

void address_space_unmap(struct address_space *space, uint64_t address)
{
	struct region *region = address_space_find(space, address);

	if (!region)
		return;
	mapped_file_unref(region->file);
	memmove(region, region + 1,
		(size_t)(space->regions.at + --space->regions.len - region) * sizeof(*region));
}

void address_space_copy(struct address_space *to, const struct address_space *from)
{
	vec_reserve(&to->regions, from->regions.len);
	vec_each(region, &from->regions)
		mapped_file_ref(vec_add(&to->regions, *region)->file);
}

void address_space_release(struct address_space *space)
{
	vec_each(region, &space->regions)
		mapped_file_unref(region->file);
	vec_release(&space->regions);
}
