#include "daemon/proc/address_space.h"

#include "libbase/sort.h"

/* Unmapping goes unreported, so a process that keeps mapping new addresses would grow for ever. */
#define MAX_REGIONS 65536
#define MAX_IN_BLOCK 128

struct region_block {
	size_t refs; /* the spaces that have it */
	size_t count, room;
	struct region at[];
};

/* What all blocks take, with each space's pointers to them. */
static size_t block_memory;

size_t address_spaces_memory(void)
{
	return block_memory + mapped_files_memory();
}

static size_t size_of_block(size_t room)
{
	return sizeof(struct region_block) + room * sizeof(struct region);
}

/* Returns a block with these regions and room for more. It adds no references to their files. */
static struct region_block *block_new(const struct region *regions, size_t count)
{
	size_t room = count + 4 + count / 4;
	struct region_block *block = erealloc(NULL, size_of_block(room), 1);

	*block = (struct region_block){ 1, count, room };
	memcpy(block->at, regions, count * sizeof(*regions));
	block_memory += size_of_block(room);
	return block;
}

static void block_free(struct region_block *block)
{
	block_memory -= size_of_block(block->room);
	free(block);
}

static void add_block(struct address_space *space, size_t at, struct region_block *block)
{
	vec_add(&space->blocks, NULL);
	memmove(space->blocks.at + at + 1, space->blocks.at + at,
		(space->blocks.len - 1 - at) * sizeof(block));
	space->blocks.at[at] = block;
	block_memory += sizeof(block);
}

/* Returns the position of the first block with a region that ends above `address`. */
static size_t find_block(const struct address_space *space, uint64_t address)
{
	struct region_block *const *blocks = space->blocks.at;

	return FIRST_WHERE(i, space->blocks.len, blocks[i]->at[blocks[i]->count - 1].end > address);
}

static size_t find_in_block(const struct region_block *block, uint64_t address)
{
	return FIRST_WHERE(i, block->count, block->at[i].end > address);
}

struct region *address_space_next(const struct address_space *space, uint64_t address)
{
	size_t at = find_block(space, address);

	if (at == space->blocks.len)
		return NULL;
	return &space->blocks.at[at]->at[find_in_block(space->blocks.at[at], address)];
}

struct region *address_space_previous(const struct address_space *space, uint64_t address)
{
	size_t after = FIRST_WHERE(i, space->blocks.len, space->blocks.at[i]->at->start > address);

	if (!after)
		return NULL;
	struct region_block *block = space->blocks.at[after - 1];

	return &block->at[FIRST_WHERE(i, block->count, block->at[i].start > address) - 1];
}

/* Makes a block the space's own, with room for another region, and returns it. */
static struct region_block *prepare_change(struct address_space *space, size_t at)
{
	struct region_block *old = space->blocks.at[at];

	space->last_found = NULL;
	if (old->refs == 1 && old->count < old->room)
		return old;
	struct region_block *block = space->blocks.at[at] = block_new(old->at, old->count);

	if (--old->refs) {
		for (size_t i = 0; i < block->count; i++)
			mapped_file_ref(block->at[i].file);
	} else {
		block_free(old);
	}
	return block;
}

/* The region must overlap no other. */
static void insert(struct address_space *space, struct region region)
{
	space->count++;
	if (!space->blocks.len) {
		add_block(space, 0, block_new(&region, 1));
		return;
	}
	size_t at = find_block(space, region.start);

	at -= at == space->blocks.len;
	struct region_block *block = prepare_change(space, at);
	size_t slot = find_in_block(block, region.start);

	memmove(block->at + slot + 1, block->at + slot, (block->count++ - slot) * sizeof(region));
	block->at[slot] = region;
	if (block->count <= MAX_IN_BLOCK)
		return;
	size_t half = block->count / 2;

	space->blocks.at[at] = block_new(block->at, half);
	add_block(space, at + 1, block_new(block->at + half, block->count - half));
	block_free(block);
}

/* Removes the region that holds `address`, and returns it with its reference to the file. */
static struct region take(struct address_space *space, uint64_t address)
{
	size_t at = find_block(space, address);
	struct region_block *block = prepare_change(space, at);
	size_t slot = find_in_block(block, address);
	struct region region = block->at[slot];

	space->count--;
	memmove(block->at + slot, block->at + slot + 1, (--block->count - slot) * sizeof(region));
	if (!block->count) {
		block_free(block);
		memmove(space->blocks.at + at, space->blocks.at + at + 1,
			(--space->blocks.len - at) * sizeof(block));
		block_memory -= sizeof(block);
	}
	return region;
}

void address_space_map(struct address_space *space, struct region region)
{
	if (region.end <= region.start) {
		mapped_file_unref(region.file);
		return;
	}
	if (space->count >= MAX_REGIONS)
		address_space_release(space); /* the next sample has /proc read again */
	for (const struct region *next;
	     (next = address_space_next(space, region.start)) && next->start < region.end;) {
		struct region old = take(space, next->start);

		if (old.start < region.start)
			insert(space, (struct region){ old.start, region.start, old.valid_from,
						       mapped_file_ref(old.file) });
		if (old.end > region.end)
			insert(space, (struct region){ region.end, old.end, old.valid_from,
						       mapped_file_ref(old.file) });
		mapped_file_unref(old.file);
	}
	insert(space, region);
}

void address_space_unmap(struct address_space *space, uint64_t address)
{
	if (address_space_peek(space, address))
		mapped_file_unref(take(space, address).file);
}

void address_space_copy(struct address_space *to, const struct address_space *from)
{
	vec_each(block, &from->blocks) {
		(*block)->refs++;
		add_block(to, to->blocks.len, *block);
	}
	to->count = from->count;
}

void address_space_release(struct address_space *space)
{
	vec_each(each, &space->blocks) {
		struct region_block *block = *each;

		block_memory -= sizeof(block);
		if (--block->refs)
			continue;
		for (size_t i = 0; i < block->count; i++)
			mapped_file_unref(block->at[i].file);
		block_free(block);
	}
	vec_release(&space->blocks);
	*space = (struct address_space){ 0 };
}
