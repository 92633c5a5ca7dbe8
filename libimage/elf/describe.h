/* What an ELF file says of itself: its build id, segments and debug link, and what it holds. */
#pragma once

#include "libimage/elf/elf_file.h"

void elf_file_describe(const struct elf_file *file, struct image_facts *out);
