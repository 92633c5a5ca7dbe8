/* The kernel's tracepoints, named SYSTEM:NAME. */
#pragma once

#include "events/event.h"

/* Opens the events directory of tracefs. If tracefs is not mounted, this needs root, and makes a
 * mount that no other process can see. */
MUST_USE struct error *tracepoints_open(int *out);
/* Appends the names that match the glob in any letter case, sorted. */
void tracepoints_list(int dir, const char *glob, struct texts *out);
/* Sets the name, the kind and the encoding. `name` must come from tracepoints_list(). */
MUST_USE struct error *tracepoint_encode(int dir, const char *name, struct event *out);
/* Returns a description that lists the tracepoint's fields. The caller frees it. */
char *tracepoint_describe(int dir, const char *name);
