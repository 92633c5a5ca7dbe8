/* Disassembles an image's code with libopcodes, and names the addresses in operands. */
#pragma once

#include "libimage/elf/elf_file.h"
#include "libimage/protocol.h"

/* Appends the reply to REQUEST_DISASSEMBLE. */
MUST_USE struct error *disassemble(struct image *image, uint64_t start, uint64_t size,
				   enum syntax syntax, struct buf *reply);
