/* Copies the vDSO into a memory file. The open functions return a descriptor, or -1. */
#pragma once

#include "libbase/util.h"

/* Whether a vDSO at this address has our word size, and so is the same as our own. */
bool vdso_is_like_ours(uint64_t address);
int vdso_open_ours(void);
/* Reads the vDSO of another process. Fails unless its word size differs from ours. */
int vdso_open_theirs(uint32_t tid, uint64_t start, uint64_t size);
