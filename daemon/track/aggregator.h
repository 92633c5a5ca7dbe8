/* Counts the samples of the open slice. Use from one thread. */
#pragma once

#include "daemon/proc/mapping.h"
#include "events/sampler/sampler.h"
#include "libdb/format/log.h"

/* Past the first many contexts in a slice, new ones lose their pid and tid; past twice as many,
 * they all count as [other]. */
#define CONTEXTS_WITH_PIDS 16384
#define RECENT_ROWS 2048

/* A closed slice whose files are not identified yet. In its rows and frames, `image` is a position
 * in `files`, and `address` an offset in that file. A row's `slice` is 0, or for a single sample
 * whose time matters, a position in `times` plus one. Its ticks are like its rows. */
struct raw_slice {
	struct db_batch batch; /* with one slice, one setup, and a tally for each event */
	VEC(struct mapped_file *) files;
	VEC(int64_t) times;
	uint64_t timeline_size; /* the budget for its ticks and all earlier ones */
	size_t waiting; /* samples that are yet to be counted in it, even once it is closed */

	/* Private. */
	uint64_t serial;
	/* Most frames only ever call one other, and a new stack is a run of new frames. So the
	 * first callee of each is found by its position, which spares the index its cache misses.
	 */
	VEC(uint32_t) first_callees; /* by the caller's number; 0 for none yet */
	SET(struct further_callee {
		struct db_frame frame;
		uint32_t number;
	})
	further_callees;
	/* Where a row with each hash was last added. An exact index would miss the processor's
	 * caches at every sample; this one only lets some rows repeat, which sealing merges. */
	struct hash_slot recent[RECENT_ROWS];
};

void raw_slice_free(struct raw_slice *slice); /* accepts NULL */

struct context_key {
	uint32_t event;
	const char *app, *comm, *cgroup; /* NULL if unknown */
	uint32_t pid, tid, cpu;		 /* as in db_context */
	uint32_t labels;		 /* as in a sample */
};

/* Valid in the slice that gave it. */
struct context_handle {
	uint32_t index;
	uint8_t shed; /* 0, DB_SHED_PIDS or DB_SHED_CONTEXTS */
};

struct aggregator {
	uint64_t serial; /* changes with each slice, and is never 0 */
	struct raw_slice *open;
	const char *const *events;
	size_t event_count;
};

/* The names of the events must outlive the aggregator. */
void aggregator_init(struct aggregator *aggregator, const char *const *events, size_t count);
struct context_handle aggregator_context(struct aggregator *aggregator,
					 const struct context_key *key);
/* Gives its position in the slice's files. */
uint32_t aggregator_file(struct raw_slice *slice, struct mapped_file *file);
/* Gives the frame's number, for use as a `caller`; 0 is no caller. */
uint32_t aggregator_frame(struct raw_slice *slice, uint32_t caller, struct mapped_file *file,
			  uint64_t offset);
/* `more` has the offset, the caller and the counts. `time` is 0 unless the names depend on it, as
 * those of JIT code do. */
void aggregator_count(struct raw_slice *slice, struct context_handle context,
		      struct mapped_file *file, uint32_t event, const struct db_row *more,
		      int64_t time);
/* Whether the slice should end early, to bound its memory. */
bool aggregator_is_full(const struct aggregator *aggregator);
/* Closes the slice and opens the next. The caller fills in its times, setup and losses. */
NOT_NULL struct raw_slice *aggregator_take(struct aggregator *aggregator);
void aggregator_release(struct aggregator *aggregator);
