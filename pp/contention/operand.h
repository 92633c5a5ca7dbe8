/* Works out from libopcodes' text what an x86-64 or arm64 instruction does to memory and registers.
 * Registers are numbered in the order in which a sample stores them. */
#pragma once

#include "libbase/util.h"

#define NO_REGISTER UINT8_MAX

/* base + index * scale + displacement */
struct operand {
	uint64_t displacement;
	uint8_t base, index, scale;
	bool is_linked; /* the displacement is a link-time address, and no register is added */
};

struct effect {
	bool has_operand, writes;
	bool is_branch;
	struct operand operand;
	uint64_t clobbers; /* a mask of the registers that it may change */
	uint64_t target;   /* the target of a direct branch; otherwise 0 */
};

struct effect effect_on_x86(const char *text);
struct effect effect_on_arm64(const char *text);
/* Returns a mask of the registers that the operand uses. */
uint64_t operand_registers(const struct operand *operand);
bool operands_are_equal(const struct operand *a, const struct operand *b);
