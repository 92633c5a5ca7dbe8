/* The machines whose stacks can be unwound. Registers go by their DWARF numbers. */
#pragma once

#include <stdint.h>

#define MAX_REGISTERS 33

struct machine {
	uint16_t elf; /* EM_... */
	uint8_t word; /* bytes */
	uint8_t registers;
	uint8_t sp, fp, pc;
	uint8_t link;	       /* where a function finds its return address, in a table's terms */
	uint64_t preserved;    /* the registers that a call keeps, as bits */
	uint64_t address_mask; /* without a signature, or a tag */
};

extern const struct machine machine_x86_64, machine_i386, machine_arm64;

/* NULL for any other. */
const struct machine *machine_of_elf(unsigned elf, unsigned word);
