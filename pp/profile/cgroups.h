/* What a cgroup's path means to people. */
#pragma once

#define SHORT_ID_SIZE 12 /* of a container, as it is shown */

/* The systemd unit or container that a cgroup belongs to, to be freed; or NULL. */
char *cgroup_unit(const char *path);
/* A cgroup's path or unit for people, to be freed: without systemd's \xNN escapes, and with the
 * ids of containers cut short. */
char *cgroup_readable(const char *path);
