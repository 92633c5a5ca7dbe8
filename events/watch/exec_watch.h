/* Tells at once that some process has started a program. The mapping rings could tell as much, but
 * to wake a reader they would have to interrupt a CPU for each of their many records. */
#pragma once

struct doorbell;

/* Gives NULL where whole CPUs cannot be watched. The others accept NULL. */
struct doorbell *doorbell_open(void);
/* Becomes readable when it rings; -1 for NULL. */
int doorbell_fd(const struct doorbell *doorbell);
/* Forgets the rings so far. A bell that is never cleared soon stops costing anything. */
void doorbell_clear(struct doorbell *doorbell);
void doorbell_close(struct doorbell *doorbell);
