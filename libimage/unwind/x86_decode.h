/* Takes an x86-64 instruction apart, as far as following the stack pointer needs. */
#pragma once

#include "libbase/cursor.h"

/* Registers, as instructions number them. */
enum {
	X86_RSP = 4,
	X86_RBP = 5,
	X86_NO_REGISTER = 16,
	X86_RIP,
};

struct x86_instruction {
	uint8_t length;
	uint16_t code; /* its opcode, plus 256 for each further map; vector forms have none */
	bool is_wide;
	uint8_t reg;	/* the operand that is always a register, or a part of the opcode */
	uint8_t direct; /* the other operand, if it is a register */
	uint8_t base;	/* of the other operand, if it is memory without an index */
	int64_t displacement, immediate;
};

#define X86_VECTOR 0xffff

/* Returns false if the bytes do not begin with an instruction that a program would use. */
bool x86_decode(struct cursor bytes, struct x86_instruction *out);
