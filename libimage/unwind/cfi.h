/* The instructions of DWARF's call frame information. */
#pragma once

#include "libimage/elf/frames.h"
#include "libimage/unwind/builder.h"

/* Adds a span for each function that can be read. Tells whether one was a signal's frame. */
bool cfi_compile(struct builder *b, const struct frames *section);
