/* The DWARF expressions of unwind rules. Those that branch are refused, so each ends. */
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
