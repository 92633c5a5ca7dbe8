/* A slice before its files are identified. The aggregator counts samples into it. Its metadata is
 * filled in here, for the daemon and for an import alike. */
#pragma once

#include "daemon/proc/mapping.h"
#include "libdb/format/log.h"

#define RECENT_ROWS 2048

/* `file` is a position in the slice's files. `caller` is a frame's position plus one, or 0. */
struct raw_frame {
	uint64_t offset;
	uint32_t file, caller;
};

struct raw_row {
	struct raw_frame at;
	uint32_t context;
	uint32_t time; /* for one sample whose names depend on its time: a position in `times` plus
			  one; otherwise 0 */
	uint64_t samples, weight;
};

struct raw_slice {
	/* It has one slice and the contexts, but no images, rows or frames until it is translated.
	 * Until then, its samples have a file in place of an image, and an offset in place of an
	 * address. */
	struct db_batch batch;
	VEC(struct raw_row) rows;
	VEC(struct raw_frame) frames;
	VEC(struct mapped_file *) files;
	VEC(int64_t) times;
	uint64_t timeline_size; /* the budget for the timeline, with this slice's samples */
	size_t waiting; /* samples that are yet to be counted in it, even once it is closed */

	/* Private to the aggregator. */
	uint64_t serial; /* never 0 */
	/* Most frames only ever call one other, and a new stack is a run of new frames. So the
	 * first callee of each frame is found by position, which avoids the index and its cache
	 * misses. */
	VEC(uint32_t) first_callees; /* by the caller's number; 0 for none yet */
	SET(struct further_callee {
		struct raw_frame frame;
		uint32_t number;
	})
	further_callees;
	/* Where a row with each hash was last added. An exact index would miss the processor's
	 * caches at every sample. This one lets some rows repeat, and sealing merges those. */
	struct hash_slot recent[RECENT_ROWS];
};

/* How and when a slice was recorded. Texts are borrowed, and may be NULL. */
struct slice_facts {
	int64_t start, end; /* monotonic */
	int64_t wall_offset;
	const char *mark;
	const char *host, *boot_id, *cgroup, *command, *nodes; /* as in struct db_setup */
	uint32_t flags, cpus;
	uint64_t timeline_size;
	uint64_t counters[DB_COUNTER_COUNT]; /* added to the counters from the samples */
	/* One for each event, with its rate, flags, losses and time on a counter. */
	const struct db_event_stats *events;
};

/* Makes an empty slice of these events. */
NOT_NULL struct raw_slice *raw_slice_new(const char *const *events, size_t count);
void raw_slice_describe(struct raw_slice *slice, const struct slice_facts *facts);
/* Call it once no sample is `waiting`. Scales the weights, and works out the CPU time that they
 * stand for. */
void raw_slice_finish(struct raw_slice *slice);
/* Adds losses from earlier slices that were dropped. The losses of an event that is no longer
 * sampled count for the last event. */
void raw_slice_add_losses(struct raw_slice *slice, size_t event,
			  const uint64_t lost[DB_LOSS_COUNT]);
/* Returns about how many bytes the slice takes until it is stored. Call before it is translated. */
size_t raw_slice_memory(const struct raw_slice *slice);
void raw_slice_free(struct raw_slice *slice); /* accepts NULL */
