/* Breakpoints: mem:ADDRESS[/LENGTH][:ACCESS][:MODIFIERS], or with SYMBOL[+OFFSET] for ADDRESS. */
#pragma once

#include "events/event.h"

/* Takes what follows "mem:", without the modifiers. Sets all but those. */
MUST_USE struct error *breakpoint_parse(const char *text, struct event *out);
/* Completes one that was given by its `symbol`. `size` is 0 if unknown. */
MUST_USE struct error *breakpoint_place(struct event *event, uint64_t address, uint64_t size,
					struct texts *notes);
