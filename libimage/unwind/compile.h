/* Compiles all of an image's frame information into an unwind table. Runs only in the worker. */
#pragma once

#include "libbase/symtab.h"
#include "libimage/elf/elf_file.h"

/* `debug` may have no file. An image for an unsupported machine gets a table without rules. */
void unwind_compile(struct elf_file *code, struct elf_file *debug, const struct symtab *symbols,
		    struct buf *out);
