/* Reads the memory of a watched process, without stopping it. */
#pragma once

#include "libbase/util.h"

/* Returns false unless it has read all. It may block, as on a hung file that is mapped there. */
bool memory_read(uint32_t pid, uint64_t address, void *to, size_t size);
