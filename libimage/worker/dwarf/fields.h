/* From an offset in a variable to the member or the element that lies there. */
#pragma once

#include "libimage/worker/dwarf/units.h"

/* Calls `found` for each variable that has a fixed address. */
void fields_list_variables(struct dwarf *dwarf,
			   void (*found)(void *context, uint64_t address,
					 const struct entry *variable),
			   void *context);
/* Appends as much of a path, such as "[2].stats.hits", as is certain. Gives the offset within what
 * that names. */
uint64_t fields_describe(const struct entry *variable, uint64_t offset, struct buf *out);
