/* The cgroup hierarchy that has the perf_event controller. Use from one thread. */
#pragma once

#include "libbase/buf.h"
#include "libbase/error.h"
#include "libbase/intmap.h"

/* All zeroes is a machine without cgroups. */
struct cgroups {
	char *mount; /* where the hierarchy is mounted */
	char *root;  /* the cgroup that is mounted there; empty for the top one */
	bool is_v1;
	bool wants_walk; /* the owner should clear this, and absorb a new walk */

	/* Private. */
	char *whole;		 /* the host's mount, where ours shows only a part; or NULL */
	struct intmap paths;	 /* by id */
	struct intmap old_paths; /* these go once the next walk is absorbed */
	size_t added;
	struct buf scratch;
};

/* In a container that has the host's pids, the calling thread joins the host's cgroup namespace. */
void cgroups_init(struct cgroups *cgroups);
void cgroups_release(struct cgroups *cgroups);
/* Opens what --cgroup names. `dir` is its directory, to be freed. */
MUST_USE struct error *cgroups_open(const struct cgroups *cgroups, const char *given, int *fd,
				    char **dir);
/* Returns a cgroup directory's path below the hierarchy's root, to be freed. */
char *cgroups_path_of_dir(const struct cgroups *cgroups, const char *dir);
/* Learns every cgroup that exists now, which may take long. */
void cgroups_walk(struct cgroups *cgroups);
/* Fills in a zeroed struct, which another thread can then walk. */
void cgroups_copy_hierarchy(struct cgroups *to, const struct cgroups *from);
void cgroups_absorb(struct cgroups *cgroups, const struct cgroups *walked);
/* Returns the lowest memory.max of this process's own cgroup and those above it, or 0 if they have
 * none. */
uint64_t cgroups_own_memory_limit(struct cgroups *cgroups);
void cgroups_add(struct cgroups *cgroups, uint64_t id, const char *path);
/* Returns the path of a sample's cgroup, valid until the next call; or NULL. With `id` 0, returns
 * the cgroup that the process is in now. */
const char *cgroups_path(struct cgroups *cgroups, uint64_t id, uint32_t pid);
/* Returns a process's cgroup for a v1 controller, or with NULL in the unified hierarchy. The text
 * lies in `scratch`. Returns NULL if there is none. */
const char *cgroup_of_process(const char *controller, uint32_t pid, struct buf *scratch);
/* Whether a process is in the cgroup of that path, or below it. */
bool cgroups_holds(struct cgroups *cgroups, const char *path, uint32_t pid);
/* Moves a command into the cgroup that was opened as `fd`. */
MUST_USE struct error *cgroups_admit(int fd, const char *path, uint32_t pid);
