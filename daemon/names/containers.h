/* Finds the state files of the container that a cgroup belongs to. It uses no runtime's socket. */
#pragma once

#include "daemon/names/state_files.h"

/* A quick test of the path alone. */
bool cgroup_may_be_container(const char *cgroup);
/* Returns whether it has found names. `more_dirs` is a comma-separated list of directories to try
 * before the usual ones, or NULL. It may block on any file system. */
bool container_look_up(const char *cgroup, const char *more_dirs, struct container_names *out);
