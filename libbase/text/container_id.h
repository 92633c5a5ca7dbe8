/* Finds the id of a container in the path of its cgroup. */
#pragma once

#include "libbase/util.h"

#define CONTAINER_ID_SIZE 64
#define SHORT_ID_SIZE 12 /* digits of a container id that are shown */
#define HEX_DIGITS "0123456789abcdef"

/* Returns where the id starts, or NULL. Docker, Podman, containerd and CRI-O call a cgroup ID,
 * RUNTIME-ID.scope or SLICE:RUNTIME:ID. The outermost id counts, because a container may give any
 * name to the cgroups within it. */
static inline const char *cgroup_container_id(const char *path)
{
	for (const char *at = path; *at; at += strcspn(at, "/-:"), at += *at != 0) {
		if (strspn(at, HEX_DIGITS) == CONTAINER_ID_SIZE &&
		    strchr("./", at[CONTAINER_ID_SIZE]))
			return at;
	}
	return NULL;
}
