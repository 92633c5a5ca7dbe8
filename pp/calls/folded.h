/* Stacks as flame-graph tools read them: `comm;outermost;...;leaf samples`. */
#pragma once

#include "pp/calls/stacks.h"

struct folded_line {
	const char *text; /* without the count */
	struct count count;
	size_t kernel_from; /* where the kernel's frames begin in the text; or SIZE_MAX */
};

/* All zeroes is empty. */
struct folded {
	VEC(struct folded_line) lines; /* sorted by their frames' names */
	struct count all;
	struct strpool texts;
};

#define FOLDED_KEYS (BY_STACK | BY_COMM)

MUST_USE struct error *folded_build(const struct profile *profile,
				    const struct stack_choice *choice, struct folded *out);
void folded_write(const struct folded *folded, struct buf *out);
void folded_release(struct folded *folded);
