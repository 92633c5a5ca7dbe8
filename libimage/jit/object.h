/* Generated code as an ordinary ELF file, so that reports need know nothing of its origin. */
#pragma once

#include "libimage/jit/jit.h"

/* The functions must have names, ascend, and not overlap. Those past the first MAX_SEGMENTS that
 * have code lose it. */
void jit_object_write(const struct jit_function *functions, size_t count, uint32_t machine,
		      struct buf *out);
