/* Derives unwind rules for arm64 code that has none, by following its instructions. */
#pragma once

#include "libimage/unwind/idioms.h"

/* Does nothing unless the file is the vDSO, which has no tables. */
void arm64_vdso_compile(const struct idioms *in);
/* For the functions that have symbols, in a stretch of the file without rules. */
void arm64_flow_compile(const struct idioms *in, uint64_t start, uint64_t end);
