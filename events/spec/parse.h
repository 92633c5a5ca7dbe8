/* Events as people write them; doc/events.md has the forms. */
#pragma once

#include "events/pmu.h"

/* Appends the events of a comma-separated list that `out` does not have yet. A malformed or unknown
 * one is a usage error. Whether the kernel accepts them shows when they are opened. */
MUST_USE struct error *events_parse(const struct pmus *pmus, const char *list,
				    struct event_list *out);
/* The same, for this machine. */
MUST_USE struct error *events_parse_here(const char *list, struct event_list *out);
/* Appends the items of such a list. */
void events_split(const char *list, struct texts *out);
/* The name under which an event's samples are stored, as far as that is the same on every machine.
 * To be freed. */
char *event_stored_name(const char *text);
/* The generic event that `name` misspells, to be freed; or NULL. */
char *event_meant(const char *name);
