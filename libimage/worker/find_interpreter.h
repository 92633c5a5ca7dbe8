/* Recognises an interpreter by the symbols that it exports, which survive stripping and renaming.
 */
#pragma once

#include "libimage/elf/elf_file.h"
#include "libimage/interpreter.h"

void find_interpreter(struct image *image, struct interpreter *out);
