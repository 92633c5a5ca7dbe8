/* Compiles all that an image tells of its frames into an unwind table. For the worker alone. */
#pragma once

#include "libbase/symtab.h"
#include "libimage/elf/elf_file.h"

/* `debug` may have no file. An image for another machine gets a table without rules. */
void unwind_compile(struct elf_file *code, struct elf_file *debug, const struct symtab *symbols,
		    struct buf *out);
