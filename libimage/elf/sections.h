/* Makes section headers for a program that has none, from what the dynamic linker reads. All that
 * reads sections then works on it too. */
#pragma once

#include <gelf.h>

#include "libbase/buf.h"

/* Fills an empty buffer with the file and new section headers. Returns false, and leaves it empty,
 * if the file has some already, is over 32 MB, or has nothing to make them from. */
bool sections_restore(Elf *elf, struct buf *out);
