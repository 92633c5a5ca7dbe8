/* Tests address spaces against a model that has one entry for each page. */
#include "daemon/proc/address_space.h"

#include "tests/unit/test.h"

#define PAGES 3000
#define SPACES 4

struct modelled {
	struct address_space space;
	uint64_t inodes[PAGES]; /* 0 where nothing is mapped */
};

static void map_at_random(struct modelled *m, uint64_t inode)
{
	uint64_t start = test_random(PAGES);
	uint64_t length = 1 + test_random(test_random(200) ? 3 : 600);
	struct mapping mapping = { start, MIN(start + length, PAGES), .inode = inode };

	address_space_map(&m->space, (struct region){ start, mapping.end, 0,
						      mapped_file_new("/file", &mapping) });
	for (uint64_t page = start; page < mapping.end; page++)
		m->inodes[page] = inode;
}

static void unmap_at_random(struct modelled *m)
{
	uint64_t page = test_random(PAGES);
	const struct region *region = address_space_find(&m->space, page);

	if (region)
		memset(m->inodes + region->start, 0,
		       (region->end - region->start) * sizeof(*m->inodes));
	address_space_unmap(&m->space, page);
}

static void compare(struct modelled *m)
{
	uint64_t last_inode = 0;
	size_t count = 0;

	for (uint64_t page = 0; page < PAGES; page++) {
		const struct region *region = address_space_find(&m->space, page);
		const struct region *below = address_space_previous(&m->space, page);

		last_inode = m->inodes[page] ? m->inodes[page] : last_inode;
		CHECK_EQ(region ? region->file->mapping.inode : 0, m->inodes[page]);
		CHECK_EQ(below ? below->file->mapping.inode : 0, last_inode);
	}
	address_space_each(region, &m->space)
		count++;
	CHECK_EQ(count, m->space.count);
}

TEST(copies_of_an_address_space_change_independently)
{
	scoped(free_pointer) struct modelled *all = ecalloc(SPACES, sizeof(*all));
	size_t memory = address_spaces_memory();
	size_t largest = 0;

	for (uint64_t step = 1; step <= 40000; step++) {
		struct modelled *m = &all[test_random(SPACES)];
		const struct modelled *other = &all[test_random(SPACES)];

		if (test_random(10))
			map_at_random(m, step);
		else
			unmap_at_random(m);
		largest = MAX(largest, m->space.count);
		if (step % 200 || m == other)
			continue;
		compare(m);
		address_space_release(&m->space);
		address_space_copy(&m->space, &other->space);
		memcpy(m->inodes, other->inodes, sizeof(m->inodes));
	}
	CHECK(largest > 400); /* several blocks */
	for (size_t i = 0; i < SPACES; i++) {
		compare(&all[i]);
		address_space_release(&all[i].space);
	}
	CHECK_EQ(address_spaces_memory(), memory);
}
