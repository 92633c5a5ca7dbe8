/* Decodes the table that maps CPython's bytecode to lines. It has had three forms. */
#pragma once

#include "libbase/cursor.h"

/* Returns the line of the instruction at a byte offset, or 0 if it has none. */
int64_t python_line(unsigned minor_version, struct cursor table, int64_t first_line,
		    int64_t offset);
