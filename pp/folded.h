/* Stacks as flame-graph tools read them: `comm;outermost;...;leaf samples`. */
#pragma once

#include "pp/query/profile.h"

#define FOLDED_NEEDS (NEED_COMM | NEED_STACKS)

MUST_USE struct error *folded_write(struct profile *profile, struct buf *out);
