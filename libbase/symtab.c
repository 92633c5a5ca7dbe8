#include "libbase/symtab.h"

#include "libbase/sort.h"

void symtab_add(struct symtab *table, uint64_t start, uint64_t size, const char *name)
{
	if (table->symbols.len) {
		const struct symbol *last = &table->symbols.at[table->symbols.len - 1];

		if (start < last->start + last->size)
			return;
	}
	/* A module's addresses are relative to .text, so the end of a function just below .text
	 * wraps around to 0. */
	if (size && start + size == 0)
		size--;
	if (!size || size > UINT32_MAX || start + size < start || table->names.len > INT32_MAX)
		return;
	vec_add(&table->symbols, { start, (uint32_t)size, (uint32_t)table->names.len });
	buf_string(&table->names, name);
}

size_t symtab_count_before(const struct symtab *table, uint64_t address)
{
	return FIRST_WHERE(i, table->symbols.len, table->symbols.at[i].start >= address);
}

const struct symbol *symtab_find(const struct symtab *table, uint64_t address)
{
	size_t count = address == UINT64_MAX ? table->symbols.len
					     : symtab_count_before(table, address + 1);

	return count && symbol_covers(&table->symbols.at[count - 1], address)
		       ? &table->symbols.at[count - 1]
		       : NULL;
}

void symtab_encode(const struct symtab *table, struct buf *out)
{
	uint64_t end = 0;

	buf_varint(out, table->symbols.len);
	buf_varint(out, table->names.len);
	buf_put(out, table->names.data, table->names.len);
	vec_each(symbol, &table->symbols) {
		buf_varint(out, symbol->start - end);
		buf_varint(out, symbol->size);
		end = symbol->start + symbol->size;
	}
}

struct error *symtab_decode(struct symtab *table, struct cursor *c)
{
	uint32_t count = cursor_count(c);
	struct cursor names = cursor_part(c, cursor_varint(c));
	uint64_t end = 0;

	c->overrun |= count > names.len || names.len > UINT32_MAX;
	buf_put(&table->names, names.data, names.len);
	vec_reserve(&table->symbols, c->overrun ? 0 : (size_t)count);
	for (; count && !c->overrun; count--) {
		struct symbol symbol = { .start = end + cursor_varint(c),
					 .name = (uint32_t)names.at };

		symbol.size = cursor_index(c, SIZE_MAX);
		cursor_string(&names);
		c->overrun |= names.overrun || symbol.start < end ||
			      symbol.start + symbol.size <= symbol.start;
		end = symbol.start + symbol.size;
		vec_add(&table->symbols, symbol);
	}
	if (c->overrun)
		symtab_release(table);
	return cursor_check(c, "symbol table");
}

void symtab_release(struct symtab *table)
{
	vec_release(&table->symbols);
	buf_release(&table->names);
}
