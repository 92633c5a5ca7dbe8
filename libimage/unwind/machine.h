/* The machines whose stacks can be unwound. Registers go by their DWARF numbers. */
#pragma once

#include <stdint.h>

#define MAX_REGISTERS 33

struct machine {
	uint16_t elf; /* EM_... */
	uint8_t word; /* bytes */
	uint8_t registers;
	uint8_t sp, fp, pc;
	uint8_t link;	       /* the register that stands for the return address */
	uint64_t preserved;    /* a bit for each callee-saved register */
	uint64_t address_mask; /* removes a pointer's signature or tag */
};

extern const struct machine machine_x86_64, machine_i386, machine_arm64;

/* Returns NULL for an unsupported machine. */
const struct machine *machine_of_elf(unsigned elf, unsigned word);
