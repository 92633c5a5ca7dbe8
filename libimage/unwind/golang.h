/* Unwind rules from Go's table of functions, which has the frame size at each instruction, even in
 * a stripped file. */
#pragma once

#include "libimage/elf/elf_file.h"
#include "libimage/unwind/builder.h"

/* Adds a span for each function; none if the table is not of Go 1.18 or later. */
void golang_compile(struct builder *b, const struct elf_file *file);
