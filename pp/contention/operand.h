/* What an instruction of x86-64 or arm64 does to memory and to the registers, from libopcodes'
 * text. Registers are numbered as a sample orders them. */
#pragma once

#include "libbase/util.h"

#define NO_REGISTER UINT8_MAX

/* base + index * scale + displacement */
struct operand {
	uint64_t displacement;
	uint8_t base, index, scale;
	bool is_linked; /* the displacement is an address of the image, and all there is */
};

struct effect {
	bool has_operand, writes;
	bool is_branch;
	struct operand operand;
	uint64_t clobbers; /* as bits; more than it changes, where in doubt */
	uint64_t target;   /* of a branch, if it is fixed; else 0 */
};

struct effect effect_on_x86(const char *text);
struct effect effect_on_arm64(const char *text);
/* As bits. */
uint64_t operand_registers(const struct operand *operand);
bool operands_are_equal(const struct operand *a, const struct operand *b);
