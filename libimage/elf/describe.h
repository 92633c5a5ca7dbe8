/* Reads an ELF file's build id, segments and debug link, and whether it has symbols and lines. */
#pragma once

#include "libimage/elf/elf_file.h"

void elf_file_describe(const struct elf_file *file, struct image_facts *out);
