/* The log: one checksummed frame for each slice. See doc/format.md. */
#pragma once

#include "libdb/format/rows.h"
#include "libdb/format/samples.h"

/* One slice, ready to be stored. Its rows may come in any order. All zeroes is empty. */
struct db_batch {
	struct db_tables tables;
	VEC(struct db_row) rows;
	struct db_samples samples; /* for the timeline alone */
};

void db_batch_release(struct db_batch *batch);

/* Appends what db_segment_open_record() reads, sorting the rows. */
void db_log_record_encode(struct db_batch *batch, struct buf *out);
/* Appends the frame of `batch`, sorting its rows. `durable` is how much of the log is known to be
 * on disk. Without a batch, the frame says only that. */
void db_log_encode(struct db_batch *batch, uint64_t durable, struct buf *out);

/* Begins such a frame, for a body of the caller's; block_end() ends it. */
size_t db_log_begin_record(uint64_t durable, struct buf *out);

/* A whole log in memory. All zeroes is an empty one. */
struct db_log {
	struct buf bytes;
	VEC(struct cursor) records; /* for db_segment_open_record() */
	uint64_t damaged_bytes;	    /* unreadable although they were on disk; a torn tail is not */
};

MUST_USE struct error *db_log_read(int fd, struct db_log *out);
/* The same, once it has its bytes. */
void db_log_parse(struct db_log *out);
void db_log_release(struct db_log *log);
