/* Finds the member or element at an offset in a variable. */
#pragma once

#include "libimage/worker/dwarf/units.h"

/* Calls `found` for each variable that has a fixed address. */
void fields_list_variables(struct dwarf *dwarf,
			   void (*found)(void *context, uint64_t address,
					 const struct entry *variable),
			   void *context);
/* Appends as much of a path, such as "[2].stats.hits", as is certain. Returns the remaining offset
 * within the part that the path names. */
uint64_t fields_describe(const struct entry *variable, uint64_t offset, struct buf *out);
