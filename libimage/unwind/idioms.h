/* Rules for code that has no call frame information, but can be known by its bytes. */
#pragma once

#include "libbase/symtab.h"
#include "libimage/unwind/builder.h"

struct idioms {
	struct builder *b; /* with its spans settled */
	struct cursor file;
	const struct symtab *symbols;
};

/* The stubs through which other images are called. */
void idioms_linkage(const struct idioms *in, uint64_t start, uint64_t end);
/* An entry point that has no rule. */
void idioms_entry(const struct idioms *in, uint64_t offset);
/* In a C library: where a coroutine's first function returns to. */
void idioms_coroutines(const struct idioms *in);
/* In code without a rule: returns from signals, the end of clone(), musl's calls of main() and of
 * a thread's function, and else frame pointers if the code sets them up. */
void idioms_gaps(const struct idioms *in, uint64_t start, uint64_t end);
