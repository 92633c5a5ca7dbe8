/* Parses events as users write them. doc/events.md describes the forms. */
#pragma once

#include "events/pmu.h"

/* Appends the events of a comma-separated list that `out` does not have yet. A malformed or unknown
 * event is a usage error. Whether the kernel accepts them shows when they are opened. */
MUST_USE struct error *events_parse(const struct pmus *pmus, const char *list,
				    struct event_list *out);
/* Calls events_parse() with this machine's PMUs. */
MUST_USE struct error *events_parse_here(const char *list, struct event_list *out);
/* Splits a list of events, and appends its items. */
void events_split(const char *list, struct texts *out);
/* Returns the name under which an event's samples are stored, as far as that is the same on every
 * machine. The caller frees it. */
char *event_stored_name(const char *text);
/* Returns the generic event that `name` is a misspelling of, or NULL. The caller frees it. */
char *event_meant(const char *name);
