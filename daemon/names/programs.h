/* What a process was started as, and what it calls itself. These calls may block. */
#pragma once

#include "daemon/proc/procfs.h"

struct launch {
	uint32_t pid, parent;
	int64_t born_at;
	const char *executable;
	char name[COMM_SIZE]; /* the kernel's name for the process, just after exec */
};

/* Whether the kernel would give this name to a process that was started by the file's own path. */
bool is_named_after(const char *name, const char *executable);
/* Returns the link or the script that the process was started by, or NULL if none is proved.
 * The caller frees it. Without `reads_memory`, it finds only a link beside the executable. Sets
 * `had_root` if it looked in the root of the process or of its parent, and not in ours. */
char *launch_find_link(const struct launch *launch, bool reads_memory, bool *had_root);
/* Returns the first word of the command line, where a process puts its whole title; or NULL. The
 * caller frees it. */
char *launch_read_title(const struct launch *launch);
