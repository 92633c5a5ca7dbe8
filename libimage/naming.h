/* Chooses one name for each address from a file's symbols, which may be aliases or overlap. */
#pragma once

#include "libbase/symtab.h"

/* A symbol's text starts with its name. For a static function, this mark and its source file may
 * follow. */
#define SYMBOL_FILE "\x1e"
/* Last come the symbol's aliases, each after this mark. */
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
	BINDING_MARKER, /* marks a region's edge; names code only if no other symbol does */
};

struct candidate {
	uint64_t start;
	uint64_t size;	/* if 0, the symbol ends at the next one, or at `limit` */
	uint64_t limit; /* the end of its section */
	const char *name;
	enum binding binding;
};

struct candidates {
	struct candidate *at;
	size_t len, cap;
	bool is_classic; /* chooses among aliases as OProfile does */
};

/* Fills an empty table, and releases the candidates. The result does not depend on their order. A
 * symbol that lies within another counts as part of the outer one. */
void candidates_settle(struct candidates *candidates, struct symtab *out);
