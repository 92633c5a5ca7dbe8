/* Go's table of functions, which tells each instruction's frame size, also in a stripped file. */
#pragma once

#include "libimage/elf/elf_file.h"
#include "libimage/unwind/builder.h"

/* Adds a span for each function; none if the table is not of Go 1.18 or later. */
void golang_compile(struct builder *b, const struct elf_file *file);
