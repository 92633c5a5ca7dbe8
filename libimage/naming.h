/* From the symbols that a file lists, with their aliases and overlaps, to one name for an address.
 */
#pragma once

#include "libbase/symtab.h"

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
};

/* Fills an empty table, and releases the candidates. The choice among aliases does not depend on
 * their order. A symbol that lies within another is part of that one. */
void candidates_settle(struct candidates *candidates, struct symtab *out);
