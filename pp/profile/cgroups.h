/* Turns cgroup paths into unit names and readable text. */
#pragma once

#include "libbase/text/container_id.h"
#include "libdb/format/tables.h"

/* Returns the systemd unit or container that a cgroup belongs to, or NULL. The caller frees it. */
char *cgroup_unit(const char *path);
/* Returns the name of a context's container, or its short id if no name is known, or NULL outside
 * a container. The caller frees it. */
char *context_container(const struct db_tables *tables, const struct db_context *context);
/* Returns a cgroup's path or unit with systemd's \xNN escapes decoded and container ids shortened.
 * The caller frees it. */
char *cgroup_readable(const char *path);
