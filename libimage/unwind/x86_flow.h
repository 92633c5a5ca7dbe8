/* Derives unwind rules for x86-64 code that has none, by following its instructions. A rule is kept
 * only if every path through its function agrees on the height of the stack, and each return finds
 * it empty. */
#pragma once

#include "libimage/unwind/idioms.h"

/* `start` and `end` are the file offsets of a stretch without rules. */
void x86_flow_compile(const struct idioms *in, uint64_t start, uint64_t end);
