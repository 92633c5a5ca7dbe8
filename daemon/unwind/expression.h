/* Evaluates the DWARF expressions of unwind rules. Branches are refused, so every expression
 * terminates. */
#pragma once

#include "daemon/unwind/frame.h"

enum evaluation {
	EVALUATED,
	BEYOND_COPY,
	NOT_EVALUATED,
};

/* `value` is the first operand, and then the result. */
enum evaluation expression_evaluate(struct cursor code, const struct registers *registers,
				    const struct stack_copy *stack, uint64_t *value);
