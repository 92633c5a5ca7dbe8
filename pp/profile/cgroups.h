/* Turns cgroup paths into unit names and readable text. */
#pragma once

#define SHORT_ID_SIZE 12 /* digits of a container id that are shown */

/* Returns the systemd unit or container that a cgroup belongs to, or NULL. The caller frees it. */
char *cgroup_unit(const char *path);
/* Returns a cgroup's path or unit with systemd's \xNN escapes decoded and container ids shortened.
 * The caller frees it. */
char *cgroup_readable(const char *path);
