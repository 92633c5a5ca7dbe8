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
	struct cursor pieces; /* as in struct sample */
	uint64_t below;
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

/* Returns the bytes of the piece that holds the address, from that address on; or none. */
static inline struct cursor stack_piece_at(const struct stack_copy *stack, uint64_t address)
{
	for (struct cursor all = stack->pieces; cursor_left(&all);) {
		uint64_t start = cursor_u64(&all);
		struct cursor bytes = cursor_part(&all, cursor_u64(&all));

		if (address - start < bytes.len && (start || !address))
			return cursor_over(bytes.data + (address - start),
					   bytes.len - (address - start));
	}
	return cursor_over(NULL, 0);
}

static inline bool stack_read(const struct stack_copy *stack, uint64_t address, uint64_t *out)
{
	uint64_t at = address - stack->start;
	struct cursor bytes =
		at < stack->bytes.len ? cursor_over(stack->bytes.data + at, stack->bytes.len - at)
		: at == -sizeof(*out) && stack->below ? cursor_over(&stack->below, sizeof(*out))
		: address			      ? stack_piece_at(stack, address)
						      : cursor_over(NULL, 0);
	uint32_t narrow;

	if (bytes.len < stack->machine->word)
		return false;
	if (stack->machine->word == sizeof(*out))
		return memcpy(out, bytes.data, sizeof(*out)), true;
	memcpy(&narrow, bytes.data, sizeof(narrow));
	*out = narrow;
	return true;
}
