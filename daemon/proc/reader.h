/* Reads processes from /proc, and walks the cgroups, on threads of its own. Both take long on a
 * large machine, and a process that is stuck in the kernel can keep its reader waiting for ever.
 * Use from one thread. */
#pragma once

#include "daemon/proc/cgroups.h"
#include "daemon/proc/procfs.h"

struct proc_reading {
	struct cgroups *cgroups; /* the result of a walk; if NULL, `process` is the result */
	struct procfs_process process;
	bool exists;
};

struct proc_reader;

/* `wakeup` is a borrowed eventfd, which is signalled when there are readings to take. */
NOT_NULL struct proc_reader *proc_reader_new(int wakeup);
void proc_reader_read(struct proc_reader *reader, uint32_t pid);
void proc_reader_walk(struct proc_reader *reader, const struct cgroups *cgroups);
/* Calls `take` with each reading that is finished. Returns how many there were. Call it now and
 * then while readings are outstanding. */
size_t proc_reader_take(struct proc_reader *reader,
			void (*take)(void *context, struct proc_reading *reading), void *context);
size_t proc_reader_outstanding(const struct proc_reader *reader);
/* Accepts NULL. Returns false, and frees nothing, if a thread is stuck. */
bool proc_reader_free(struct proc_reader *reader);
