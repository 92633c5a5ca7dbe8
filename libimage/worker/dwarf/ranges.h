/* Reads the address ranges that a DWARF entry covers. */
#pragma once

#include "libimage/worker/dwarf/units.h"

struct range {
	uint64_t start, end;
};

struct ranges {
	struct range *at;
	size_t len, cap;
};

/* Replaces the contents of `out`. */
void entry_ranges(const struct entry *entry, struct ranges *out);
