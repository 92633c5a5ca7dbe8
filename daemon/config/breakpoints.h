/* Finds the addresses of breakpoints that were given by a symbol. */
#pragma once

#include "events/event.h"

bool breakpoints_lack_addresses(const struct event *events, size_t count);
/* Resolves the symbols that the process's program defines, and then those of its libraries. */
MUST_USE struct error *breakpoints_search_process(struct event *events, size_t count, uint32_t pid,
						  struct texts *notes);
/* Resolves the remaining symbols in the kernel. Fails if one is not found there. */
MUST_USE struct error *breakpoints_settle(struct event *events, size_t count, bool has_process,
					  struct texts *notes);
