/* The kernel's code in every process, as an ELF file. Each gives a descriptor, or -1. */
#pragma once

#include "libbase/util.h"

/* Whether a vDSO at this address is the one that this process has too. */
bool vdso_is_like_ours(uint64_t address);
int vdso_open_ours(void);
/* Fails unless that memory holds a vDSO of the other word size. */
int vdso_open_theirs(uint32_t tid, uint64_t start, uint64_t size);
