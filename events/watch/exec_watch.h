/* Wakes the reader as soon as any process calls exec. The mapping rings have the same records, but
 * to wake a reader at once they would have to interrupt a CPU for each of their many records. */
#pragma once

struct exec_watch;

/* Returns NULL if whole CPUs cannot be watched. The other functions accept NULL. */
struct exec_watch *exec_watch_open(void);
/* Returns a descriptor that becomes readable after an exec, or -1 for NULL. */
int exec_watch_fd(const struct exec_watch *exec_watch);
/* Discards the pending records. If a watch is never cleared, its rings fill up and it soon stops
 * costing anything. */
void exec_watch_clear(struct exec_watch *exec_watch);
void exec_watch_close(struct exec_watch *exec_watch);
