/* Finds the addresses of breakpoints that were given by a symbol. */
#pragma once

#include "events/event.h"

bool breakpoints_lack_addresses(const struct event *events, size_t count);
/* Places those that the process's program or, after it, its libraries define. */
MUST_USE struct error *breakpoints_search_process(struct event *events, size_t count, uint32_t pid,
						  struct texts *notes);
/* Places the rest in the kernel, or says why not. */
MUST_USE struct error *breakpoints_settle(struct event *events, size_t count, bool has_process,
					  struct texts *notes);
