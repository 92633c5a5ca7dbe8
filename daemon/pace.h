/* When to read the rings next. Each reading starts with cold caches, and costs more than the
 * records in it; but a short program's file may soon be gone. Times are monotonic. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeroes is a quiet machine. */
struct pace {
	int64_t drained_at;
	int64_t mapped_at;    /* the last mapping record */
	int64_t surprised_at; /* the last file that was new, or gone */
	int64_t took;	      /* the last reading */
	int64_t steady;	      /* sampler_steady_pause() */

	bool is_awaited; /* samples wait for tables, and that holds something up */

	/* Private. */
	int64_t rung_at;
	int64_t debt_until; /* each ring of the doorbell puts this off */
};

int64_t pace_next(const struct pace *pace);
/* Whether the start of a program should end the wait. On a busy machine it seldom may. */
bool pace_hears_doorbell(const struct pace *pace);
void pace_ring(struct pace *pace, int64_t now);
