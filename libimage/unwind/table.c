#include "libimage/unwind/table.h"

#include <stdatomic.h>

#include "libbase/sort.h"

#define IN_PAGE ((UINT32_C(1) << UNWIND_PAGE_BITS) - 1)
#define PREFETCHED_ROWS 256 /* so that the steps of the search do not each wait for memory */

static atomic_size_t total_size;

static const uint32_t *take_words(struct cursor *c, uint64_t count)
{
	return (const void *)cursor_take(c, count * sizeof(uint32_t));
}

struct error *unwind_table_open(struct buf *bytes, struct unwind_table *out)
{
	static atomic_uint serials;
	struct cursor c = cursor_of(bytes);
	uint32_t version = cursor_le32(&c);
	uint32_t machine = cursor_le32(&c);

	*out = (struct unwind_table){ .machine = machine_of_elf(machine & 0xffff,
								machine >> 16 & 0xff),
				      .may_improve = machine >> 24,
				      .serial = ++serials,
				      .bytes = *bytes };
	*bytes = (struct buf){ 0 };
	total_size += out->bytes.len;
	out->page_count = cursor_le32(&c);
	out->row_count = cursor_le32(&c);
	out->pages = take_words(&c, (uint64_t)out->page_count + 1);
	out->rows = take_words(&c, out->row_count);
	out->pool = cursor_part(&c, cursor_left(&c) / 4 * 4);
	c.overrun |= version != UNWIND_VERSION;
	if (c.overrun)
		unwind_table_release(out);
	return cursor_check(&c, "unwind table");
}

void unwind_table_release(struct unwind_table *table)
{
	total_size -= table->bytes.len;
	buf_release(&table->bytes);
	*table = (struct unwind_table){ 0 };
}

size_t unwind_tables_size(void)
{
	return total_size;
}

uint32_t unwind_table_find(const struct unwind_table *table, uint64_t offset)
{
	uint64_t page = offset >> UNWIND_PAGE_BITS;

	if (page >= table->page_count)
		return 0;
	uint32_t high = MIN(le32toh(table->pages[page + 1]), table->row_count);
	uint32_t low = MIN(le32toh(table->pages[page]), high);

	prefetch(table->rows + low, MIN(high - low + 1, PREFETCHED_ROWS) * sizeof(*table->rows));
	low += (uint32_t)FIRST_WHERE(
		i, high - low, (le32toh(table->rows[low + i]) & IN_PAGE) > (offset & IN_PAGE));
	/* The row found may be the last row of an earlier page. */
	return low ? le32toh(table->rows[low - 1]) >> UNWIND_PAGE_BITS : 0;
}

struct cursor unwind_table_expression(const struct unwind_table *table, int32_t position)
{
	struct cursor c = cursor_from(table->pool, (uint64_t)(uint32_t)position * 4);

	return cursor_part(&c, cursor_le32(&c));
}
