/* Tells at once that some process has started a program. The mapping rings could tell as much, but
 * to wake a reader they would have to interrupt a CPU for each of their many records. */
#pragma once

struct exec_watch;

/* Gives NULL where whole CPUs cannot be watched. The others accept NULL. */
struct exec_watch *exec_watch_open(void);
/* Becomes readable when it rings; -1 for NULL. */
int exec_watch_fd(const struct exec_watch *exec_watch);
/* Forgets the rings so far. A bell that is never cleared soon stops costing anything. */
void exec_watch_clear(struct exec_watch *exec_watch);
void exec_watch_close(struct exec_watch *exec_watch);
