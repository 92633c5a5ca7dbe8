/* Gives contexts the names that people use: those of containers and pods, what a program was
 * started as, and process titles. Each is looked up on a thread of its own at the first sample,
 * while the container or process is likely to exist, and is filled in when the slice is stored.
 * Any thread may call these. Times are monotonic. */
#pragma once

#include "daemon/proc/processes.h"
#include "libdb/format/tables.h"

struct namer_config {
	const char *container_dirs; /* as for container_look_up(); it is copied */
	bool reads_memory;	    /* as for launch_find_link() */
	bool reads_titles;
};

struct namer;

NOT_NULL struct namer *namer_new(void);
void namer_configure(struct namer *namer, const struct namer_config *config);
/* Call for each new context. `cgroup` may be NULL. Never blocks. */
void namer_notice(struct namer *namer, const struct process *process, const char *cgroup,
		  int64_t now);
/* Fills in the contexts of one closed slice, after a short wait for lookups that are under way. */
void namer_apply(struct namer *namer, struct db_tables *tables);
/* Accepts NULL. Returns false, and frees nothing, if a thread is stuck. */
bool namer_free(struct namer *namer);
