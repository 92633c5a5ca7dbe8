/* When to read the rings next. Each reading starts with cold caches, and costs more than the
 * records in it; but a short program's file may soon be gone. Times are monotonic. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeroes is a quiet machine. */
struct pace {
	int64_t drained_at;
	int64_t mapped_at; /* the last mapping record */
	int64_t last_miss; /* the last file that was new, or gone */
	int64_t took;	   /* the last reading */
	int64_t steady;	   /* sampler_steady_pause() */

	bool is_awaited; /* samples wait for tables, and that holds something up */

	int64_t new_file_at; /* when a look ahead last found one */
};

int64_t pace_next(const struct pace *pace);
/* Whether the rings are read so often that a new program needs no more attention. */
bool pace_is_quick(const struct pace *pace);
