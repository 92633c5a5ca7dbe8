#include "libimage/unwind/machine.h"

#include <elf.h>
#include <stddef.h>

const struct machine machine_x86_64 = { .elf = EM_X86_64,
					.word = 8,
					.registers = 17,
					.sp = 7,
					.fp = 6,
					.pc = 16,
					.link = 16,
					.preserved = 0xf048,
					.address_mask = UINT64_MAX };
const struct machine machine_i386 = { .elf = EM_386,
				      .word = 4,
				      .registers = 9,
				      .sp = 4,
				      .fp = 5,
				      .pc = 8,
				      .link = 8,
				      .preserved = 0xe8,
				      .address_mask = UINT32_MAX };
const struct machine machine_arm64 = { .elf = EM_AARCH64,
				       .word = 8,
				       .registers = 33,
				       .sp = 31,
				       .fp = 29,
				       .pc = 32,
				       .link = 30,
				       .preserved = 0x3ff80000,
				       .address_mask = (UINT64_C(1) << 48) - 1 };

const struct machine *machine_of_elf(unsigned elf, unsigned word)
{
	const struct machine *machine = elf == EM_X86_64    ? &machine_x86_64
					: elf == EM_386	    ? &machine_i386
					: elf == EM_AARCH64 ? &machine_arm64
							    : NULL;

	return machine && machine->word == word ? machine : NULL;
}
