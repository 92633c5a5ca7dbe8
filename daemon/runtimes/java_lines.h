/* Decodes the table that maps a Java method's bytecode to lines, as HotSpot compresses it. */
#pragma once

#include "libbase/cursor.h"

/* Returns the line of the instruction at an offset, or 0 if that is unknown. With a negative
 * offset, returns the method's first line. */
int64_t java_line(unsigned version, struct cursor table, int64_t offset);
