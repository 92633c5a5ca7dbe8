#include "daemon/unwind/expression.h"

#include <dwarf.h>

#include "libimage/unwind/number.h"

#define DEEPEST 16

struct operands {
	uint64_t at[DEEPEST];
	size_t len;
	bool wrong;
};

static void push(struct operands *s, uint64_t value)
{
	s->wrong |= s->len == DEEPEST;
	if (s->len < DEEPEST)
		s->at[s->len++] = value;
}

static uint64_t pop(struct operands *s)
{
	s->wrong |= !s->len;
	return s->len ? s->at[--s->len] : 0;
}

static bool merge(uint8_t op, struct operands *s)
{
	uint64_t b = pop(s);
	uint64_t a = pop(s);
	int order = COMPARE((int64_t)a, (int64_t)b);

	switch (op) {
	case DW_OP_plus:
		push(s, a + b);
		break;
	case DW_OP_minus:
		push(s, a - b);
		break;
	case DW_OP_mul:
		push(s, a * b);
		break;
	case DW_OP_and:
		push(s, a & b);
		break;
	case DW_OP_or:
		push(s, a | b);
		break;
	case DW_OP_xor:
		push(s, a ^ b);
		break;
	case DW_OP_shl:
		push(s, b < 64 ? a << b : 0);
		break;
	case DW_OP_shr:
		push(s, b < 64 ? a >> b : 0);
		break;
	case DW_OP_eq:
	case DW_OP_ne:
		push(s, (order == 0) == (op == DW_OP_eq));
		break;
	case DW_OP_lt:
	case DW_OP_ge:
		push(s, (order < 0) == (op == DW_OP_lt));
		break;
	case DW_OP_gt:
	case DW_OP_le:
		push(s, (order > 0) == (op == DW_OP_gt));
		break;
	case DW_OP_swap:
		push(s, b);
		push(s, a);
		break;
	case DW_OP_over:
		push(s, a);
		push(s, b);
		push(s, a);
		break;
	default:
		return false;
	}
	return true;
}

static bool apply(uint8_t op, struct cursor *code, struct operands *s)
{
	if (op >= DW_OP_lit0 && op <= DW_OP_lit31) {
		push(s, op - DW_OP_lit0);
	} else if (op >= DW_OP_const1u && op <= DW_OP_const8s) {
		push(s, cursor_number(code, 1U << (op - DW_OP_const1u) / 2, op & 1));
	} else if (op == DW_OP_constu || op == DW_OP_plus_uconst) {
		uint64_t operand = op == DW_OP_constu ? 0 : pop(s);

		push(s, operand + cursor_varint(code));
	} else if (op == DW_OP_consts) {
		push(s, cursor_signed(code));
	} else if (op == DW_OP_dup) {
		uint64_t top = pop(s);

		push(s, top);
		push(s, top);
	} else if (op == DW_OP_drop) {
		pop(s);
	} else if (op != DW_OP_nop) {
		return merge(op, s);
	}
	return true;
}

enum evaluation expression_evaluate(struct cursor code, const struct registers *registers,
				    const struct stack_copy *stack, uint64_t *value)
{
	uint64_t mask = stack->machine->word == 4 ? UINT32_MAX : UINT64_MAX;
	struct operands s = { .at = { *value }, .len = 1, .wrong = !code.len };

	while (cursor_left(&code) && !s.wrong) {
		uint8_t op = cursor_byte(&code);
		uint64_t operand = 0;

		if ((op >= DW_OP_breg0 && op <= DW_OP_breg31) || op == DW_OP_bregx) {
			s.wrong |= !register_get(registers,
						 op == DW_OP_bregx ? cursor_varint(&code)
								   : (uint64_t)(op - DW_OP_breg0),
						 &operand);
			push(&s, operand + cursor_signed(&code));
		} else if (op == DW_OP_deref) {
			if (!stack_read(stack, pop(&s) & mask, &operand))
				return BEYOND_COPY;
			push(&s, operand);
		} else {
			s.wrong |= !apply(op, &code, &s);
		}
	}
	*value = pop(&s) & mask;
	return s.wrong || code.overrun ? NOT_EVALUATED : EVALUATED;
}
