/* From the symbols that a file lists, with their aliases and overlaps, to one name for an address.
 */
#pragma once

#include "libbase/symtab.h"

/* A symbol's text is its name; then perhaps the source file of a static function, after this; */
#define SYMBOL_FILE "\x1e"
/* then its other names, each after this. */
#define SYMBOL_ALIAS "\x1f"
#define SYMBOL_MARKS SYMBOL_FILE SYMBOL_ALIAS
#define MAX_ALIASES 64

static inline size_t symbol_name_length(const char *text)
{
	return strcspn(text, SYMBOL_MARKS);
}

bool name_is_mangled(const char *name);

enum binding {
	BINDING_GLOBAL,
	BINDING_WEAK,
	BINDING_LOCAL,
	BINDING_MARKER, /* bounds a region, and names code only if nothing else does */
};

struct candidate {
	uint64_t start;
	uint64_t size;	/* 0 if it has none: it then ends at the next symbol, or at `limit` */
	uint64_t limit; /* the end of its section */
	const char *name;
	enum binding binding;
};

struct candidates {
	struct candidate *at;
	size_t len, cap;
	bool is_classic; /* chooses among aliases as OProfile does */
};

/* Fills an empty table, and releases the candidates. Neither the choice among aliases nor the list
 * of the others depends on their order. A symbol that lies within another is part of that one. */
void candidates_settle(struct candidates *candidates, struct symtab *out);
