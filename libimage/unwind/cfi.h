/* Runs the instructions of DWARF's call frame information to produce unwind rules. */
#pragma once

#include "libimage/elf/frames.h"
#include "libimage/unwind/builder.h"

/* Adds a span for each function that can be read. Returns whether any was a signal frame. */
bool cfi_compile(struct builder *b, const struct frames *section);
/* Adds the section's first function for this range of offsets, whatever address it states. */
void cfi_compile_at(struct builder *b, const struct frames *section, uint64_t start, uint64_t end);
