/* Writes JIT code as an ordinary ELF file, so that reports need not treat it specially. */
#pragma once

#include "libimage/jit/jit.h"

/* The functions must have names, ascend, and not overlap. Code is included for at most MAX_SEGMENTS
 * of them. */
void jit_object_write(const struct jit_function *functions, size_t count, uint32_t machine,
		      struct buf *out);
