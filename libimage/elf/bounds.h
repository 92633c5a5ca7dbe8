/* Where functions start and end, by the unwind information that stripping leaves. */
#pragma once

#include "libimage/elf/elf_file.h"

/* Fills an empty table with ranges whose names are empty. */
void bounds_read(struct elf_file *file, struct symtab *out);
