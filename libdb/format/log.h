/* The log: one checksummed record for each slice. See doc/format.md. */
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

/* Appends what db_segment_open_record() reads, and sorts the batch's rows. */
void db_log_record_encode(struct db_batch *batch, struct buf *out);
/* Appends the record of `batch`, sorting its rows. `durable` is how much of the log is known to be
 * on disk. Without a batch, the record holds only `durable`. */
void db_log_encode(struct db_batch *batch, uint64_t durable, struct buf *out);

/* Begins a log record whose body the caller appends. block_end() ends it. */
size_t db_log_begin_record(uint64_t durable, struct buf *out);

/* A whole log in memory. All zeroes is an empty one. */
struct db_log {
	struct buf bytes;
	VEC(struct cursor) records; /* for db_segment_open_record() */
	uint64_t damaged_bytes;	    /* synced but unreadable; excludes a torn tail */
};

MUST_USE struct error *db_log_read(int fd, struct db_log *out);
/* Finds the records in `out->bytes`, which the caller has filled. */
void db_log_parse(struct db_log *out);
void db_log_release(struct db_log *log);
