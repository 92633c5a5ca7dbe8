/* Breakpoints: mem:ADDRESS[/LENGTH][:ACCESS][:MODIFIERS], or with SYMBOL[+OFFSET] for ADDRESS. */
#pragma once

#include "events/event.h"

/* Parses what follows "mem:", without the modifiers. Sets everything in `out` but the modifiers. */
MUST_USE struct error *breakpoint_parse(const char *text, struct event *out);
/* Completes a breakpoint that names a `symbol`, given the symbol's address and size. `size` is 0 if
 * unknown. */
MUST_USE struct error *breakpoint_locate(struct event *event, uint64_t address, uint64_t size,
					 struct texts *notes);
