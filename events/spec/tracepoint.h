/* The kernel's tracepoints, named SYSTEM:NAME. */
#pragma once

#include "events/event.h"

/* Opens the directory of them. Where tracefs is not mounted, that needs root, and mounts nothing
 * that another process could see. */
MUST_USE struct error *tracepoints_open(int *out);
/* Appends the names that match the glob in any letter case, sorted. */
void tracepoints_list(int dir, const char *glob, struct texts *out);
/* Sets the name, the kind and the encoding. `name` is one that was listed. */
MUST_USE struct error *tracepoint_encode(int dir, const char *name, struct event *out);
/* What it reports, to be freed. */
char *tracepoint_describe(int dir, const char *name);
