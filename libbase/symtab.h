/* Named address ranges, sorted and disjoint. An address between two ranges has no name. A zeroed
 * table is empty. */
#pragma once

#include "libbase/cursor.h"

struct symbol {
	uint64_t start;
	uint32_t size;
	uint32_t name; /* an offset into `names` */
};

struct symtab {
	VEC(struct symbol) symbols;
	struct buf names;
};

/* Appends a range. Ignores an empty range, and one that starts before the previous one ends. */
void symtab_add(struct symtab *table, uint64_t start, uint64_t size, const char *name);
const struct symbol *symtab_find(const struct symtab *table, uint64_t address);
/* The number of ranges that start below the address. */
size_t symtab_count_before(const struct symtab *table, uint64_t address);
void symtab_encode(const struct symtab *table, struct buf *out);
/* Fills an empty table. */
MUST_USE struct error *symtab_decode(struct symtab *table, struct cursor *c);
void symtab_release(struct symtab *table);

static inline const char *symtab_name(const struct symtab *table, const struct symbol *symbol)
{
	return (const char *)table->names.data + symbol->name;
}

static inline bool symbol_covers(const struct symbol *symbol, uint64_t address)
{
	return address - symbol->start < symbol->size;
}
