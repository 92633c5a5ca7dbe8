/* A progress bar on standard error, if that is a terminal and the work takes a while. */
#pragma once

#include <stdint.h>

/* With a `total` of 0, `done` counts bytes. Cheap enough to call often. */
void progress_show(const char *doing, uint64_t done, uint64_t total);
/* Erases the bar. Call it before printing anything else. */
void progress_end(void);
