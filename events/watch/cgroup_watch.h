/* Listens for a cgroup being created again. The rings report that too, but may be read only seconds
 * later, and a service does much of its work as it starts. */
#pragma once

/* Has `fd` become readable when a cgroup is next created in any cgroup above `directory`, which may
 * be NULL. Call it again each time that happens. `fd` is -1 at first, and the caller closes it. */
void cgroup_watch_renew(int *fd, const char *directory);
