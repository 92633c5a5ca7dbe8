/* Counts the samples of the open slice. Use from one thread. */
#pragma once

#include "daemon/count/slice.h"
#include "daemon/proc/context.h"

/* Past this many contexts in a slice, new ones lose their pid and tid. Past twice as many, they all
 * count as [other]. */
#define CONTEXTS_WITH_PIDS 16384

struct context_key {
	uint32_t event;
	const char *app, *comm, *cgroup; /* NULL if unknown */
	uint32_t pid, tid, cpu;		 /* as in db_context */
	uint32_t labels;		 /* as in a sample */
	const char *wait;		 /* one of wait_kind_names, or NULL */
	bool awaits_app; /* keep the pid, by which aggregator_name_app() finds the context */
};

struct aggregator {
	struct raw_slice *open;
	const char *const *events;
	size_t event_count;
};

/* Returns a key that owns its texts. */
struct context_key context_key_copy(const struct context_key *key);
void context_key_release(struct context_key *key);

/* The names of the events must outlive the aggregator. */
void aggregator_init(struct aggregator *aggregator, const char *const *events, size_t count);
struct context_handle aggregator_context(struct raw_slice *slice, const struct context_key *key);
/* Makes `mark` cover the contexts that are added from now on, unless it does already. */
void aggregator_mark(const struct raw_slice *slice, struct context_mark *mark);
/* Sets the application of a process's marked contexts. Returns whether there were any. */
bool aggregator_name_app(struct raw_slice *slice, struct context_mark mark, uint32_t pid,
			 const char *app);
/* Returns the file's position in the slice's files, and adds it if it is new. */
uint32_t aggregator_file(struct raw_slice *slice, struct mapped_file *file);
/* Returns the frame's number, for use as a `caller`; 0 is no caller. */
uint32_t aggregator_frame(struct raw_slice *slice, uint32_t caller, struct mapped_file *file,
			  uint64_t offset);
/* `more` has the frame and the counts. `time` is 0 unless the names depend on it, as those of JIT
 * code do. */
void aggregator_count(struct raw_slice *slice, struct context_handle context, uint32_t event,
		      const struct raw_row *more, int64_t time);
/* Loads the open slice's indexes into the processor's caches, ahead of many stacks. */
void aggregator_warm(const struct aggregator *aggregator);
/* Whether the slice should end early, to bound its memory. */
bool aggregator_is_full(const struct aggregator *aggregator);
/* Closes the slice and opens the next. Returns the closed slice; call raw_slice_describe() on
 * it. */
NOT_NULL struct raw_slice *aggregator_take(struct aggregator *aggregator);
void aggregator_release(struct aggregator *aggregator);
