/* The totals that the kernel keeps for each cgroup: its pressure, and its time under a quota. */
#pragma once

#include "libbase/util.h"
#include "libdb/usage/events.h"

/* Where the hierarchies are mounted. A zeroed struct has none. */
struct hierarchies {
	char *unified, *cpu;
};

/* Call it on the thread that will read them, which may have to join the host's cgroup namespace. */
void hierarchies_find(struct hierarchies *out);
void hierarchies_release(struct hierarchies *hierarchies);
/* Sets the file that holds each total for a process, or leaves NULL. The caller frees them. The
 * top cgroup has none, since its totals are the whole machine's. */
void meters_locate(const struct hierarchies *hierarchies, uint32_t pid,
		   char *files[DB_USAGE_COUNT]);
/* Reads a total in nanoseconds. Returns false if the file has none. */
bool meter_read(const char *file, uint64_t *out);
