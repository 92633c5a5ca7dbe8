/* Finds where functions start and end from .eh_frame, which survives stripping. */
#pragma once

#include "libimage/elf/elf_file.h"

/* Fills an empty table with ranges whose names are empty. */
void bounds_read(struct elf_file *file, struct symtab *out);
