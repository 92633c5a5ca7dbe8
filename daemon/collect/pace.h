/* Decides when to read the rings next. Reading rarely is cheaper, because each read starts with
 * cold caches, which costs more than its records do. But a short-lived program's file may soon be
 * deleted. Times are monotonic. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeroes is a quiet machine. */
struct pace {
	int64_t drained_at;
	int64_t mapped_at;     /* the time of the last mapping record */
	int64_t last_miss;     /* when a sampled file last turned out to be new, or gone */
	int64_t took;	       /* how long the last read of the rings took */
	int64_t steady;	       /* sampler_steady_pause() */
	int64_t shedding_ends; /* sampler_shedding_ends() */

	double load;	  /* the share of recent time that went to reading the rings */
	unsigned helpers; /* threads that should share the unwinding */

	bool hears_of_new_files; /* sampler_sees_new_files() */
	bool is_awaited;	 /* deferred samples hold up a slice, or use much memory */

	int64_t new_file_at; /* when the sampler or a look-ahead last found a new file */
};

/* Takes note of a read of the rings, from `begun` to `ended`. At most `spare_cpus` threads help. */
void pace_note_drain(struct pace *pace, int64_t begun, int64_t ended, unsigned spare_cpus);
int64_t pace_next(const struct pace *pace);
/* Whether the rings are read so often that a new program needs no more attention. */
bool pace_is_quick(const struct pace *pace);
