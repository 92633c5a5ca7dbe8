/* Drops the capabilities that the daemon does not need. */
#pragma once

/* Gives up, for good, each capability that collecting does not need. Call it before any thread
 * starts: capabilities belong to threads. */
void privileges_reduce(void);
