#pragma once

#include "libimage/protocol.h"
#include "libimage/worker/elf_file.h"

/* Appends the reply to REQUEST_DISASSEMBLE. */
MUST_USE struct error *disassemble(struct image *image, uint64_t start, uint64_t size,
				   enum syntax syntax, struct buf *reply);
