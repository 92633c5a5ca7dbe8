/* Learns which processes the kernel has killed for lack of memory. Only its log names them, and a
 * cgroup's own count often goes with the cgroup before it can be read. */
#pragma once

#include "daemon/proc/procfs.h"

/* A zeroed struct has not looked yet. */
struct kills {
	uint64_t count; /* on the whole machine */
	bool is_known;
};

/* Appends the pids of the processes that were killed since the last call. */
void kills_read(struct kills *kills, struct pids *out);
/* Appends the pids of the last `count` kills in a text of the kernel's log. */
void kills_parse(const char *log, size_t count, struct pids *out);
