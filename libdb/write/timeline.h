/* timeline/: each sample of recent slices, in files that are written like logs. Rows never depend
 * on them, so they are deleted first when room is short. */
#pragma once

#include "libdb/format/log.h"
#include "libdb/read/segment.h"
#include "libdb/write/store.h"

/* The file that is being written. Start with `fd` at -1. */
struct db_timeline_writer {
	int fd;
	uint64_t size;
	int64_t begun;
};

/* Appends the samples of a batch that db_append() has stored. To stay within `budget`, unless that
 * is 0, it deletes the oldest files of the batch's run. */
MUST_USE struct error *db_timeline_append(struct db_store *store, struct db_timeline_writer *writer,
					  struct db_batch *batch, uint64_t budget);
/* Deletes the oldest file, and returns whether there was one. */
bool db_timeline_yield(struct db_store *store);
/* Deletes the files that were last written before that wall time. */
void db_timeline_expire(struct db_store *store, int64_t cutoff);
void db_timeline_drop_run(struct db_store *store, uint32_t run);

/* A reader, which sees the files as they were when it was opened. Use from one thread. */
struct db_timeline;

typedef void db_timeline_fn(void *context, struct db_segment *segment,
			    const struct db_samples *samples);

/* `run` may be DB_RUN_ALL. A database without a timeline gives an empty one. */
MUST_USE struct error *db_timeline_open(const char *database, uint32_t run,
					struct db_timeline **out);
/* Visits the slices that `is_wanted` accepts, in their order; each call sees the same ones. */
void db_timeline_read(struct db_timeline *timeline,
		      bool (*is_wanted)(void *context, const struct db_tables *tables),
		      db_timeline_fn *visit, void *context, struct texts *damage);
void db_timeline_close(struct db_timeline *timeline); /* accepts NULL */
/* Checks the files. Adds their damage to `damage`, and the paths of the damaged ones to `files`. */
void db_timeline_check(int db, struct texts *damage, struct texts *files);
