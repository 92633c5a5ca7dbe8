/* Unwind rules for code that has no call frame information, but can be recognised by its bytes. */
#pragma once

#include "libbase/symtab.h"
#include "libimage/unwind/builder.h"

struct idioms {
	struct builder *b; /* with its spans settled */
	struct cursor file;
	const struct symtab *symbols;
};

/* Adds rules for a stretch of the file that has none. */
typedef void gap_step(const struct idioms *in, uint64_t start, uint64_t end);

/* Adds rules for PLT stubs. */
void idioms_linkage(const struct idioms *in, uint64_t start, uint64_t end);
/* Marks the entry point as the outermost frame, if it has no rule. */
void idioms_entry(const struct idioms *in, uint64_t offset);
/* For a C library: marks the code to which a coroutine's first function returns as outermost. */
void idioms_coroutines(const struct idioms *in);
/* Adds rules, where there are none, for signal returns, the end of clone(), and musl's calls of
 * main() and of a thread's function. Then `derive`, which may be NULL, has its turn. What is left
 * uses frame pointers if it sets them up. */
void idioms_gaps(const struct idioms *in, uint64_t start, uint64_t end, gap_step *derive);
