/* The registers of one frame, and the copy of the stack that they point into. */
#pragma once

#include "libimage/unwind/table.h"

struct registers {
	uint64_t known; /* a bit for each register whose value is known */
	uint64_t values[MAX_REGISTERS];
};

struct stack_copy {
	const struct machine *machine;
	uint64_t start; /* the address of its first byte */
	struct cursor bytes;
};

static inline bool register_get(const struct registers *registers, uint64_t reg, uint64_t *out)
{
	if (reg >= MAX_REGISTERS || !(registers->known >> reg & 1))
		return false;
	*out = registers->values[reg];
	return true;
}

static inline void register_set(struct registers *registers, unsigned reg, uint64_t value)
{
	registers->known |= UINT64_C(1) << reg;
	registers->values[reg] = value;
}

static inline bool stack_read(const struct stack_copy *stack, uint64_t address, uint64_t *out)
{
	uint64_t at = address - stack->start;
	uint32_t narrow;

	if (at >= stack->bytes.len || stack->bytes.len - at < stack->machine->word)
		return false;
	if (stack->machine->word == sizeof(*out))
		return memcpy(out, stack->bytes.data + at, sizeof(*out)), true;
	memcpy(&narrow, stack->bytes.data + at, sizeof(narrow));
	*out = narrow;
	return true;
}
