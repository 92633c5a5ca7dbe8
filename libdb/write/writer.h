/* Appends slices to the log, and seals the log into an epoch. After any error the database is whole
 * and the call may be repeated. Use from one thread at a time. */
#pragma once

#include "libdb/write/sealing.h"
#include "libdb/write/timeline.h"

struct db_writer {
	struct db_store store;
	uint32_t run;
	struct db_timeline_writer timeline;
	struct db_log_extent extent;

	/* Private. */
	int log;	      /* -1 until a log of our own is live */
	uint64_t log_durable; /* how much of the log is synced */
	uint64_t log_marked;  /* the log's size after the record that marks the last sync */
	uint64_t next_slice;
	bool log_is_doubtful; /* a sync failed, and trying again would prove nothing */
};

#define DB_WRITER_NONE ((struct db_writer){ .store = DB_STORE_NONE, .timeline.fd = -1, .log = -1 })

/* Opens or creates the database, for the daemon's history or for a new run. */
MUST_USE struct error *db_writer_open(const char *path, bool new_run, struct db_writer *out);
/* Returns the limits that apply, and enforces the cap from now on. Limits in `asked` are stored in
 * the database, so that a later start without them does not cut its history down to the
 * defaults. */
struct db_limits db_writer_limit(struct db_writer *writer, struct db_limits asked,
				 struct db_limits defaults);
/* Numbers the batch's slice and makes it visible to readers. */
MUST_USE struct error *db_append(struct db_writer *writer, struct db_batch *batch);
/* Makes all that was appended survive a power cut. */
MUST_USE struct error *db_sync(struct db_writer *writer);
/* Turns the live log, also one that a crash left, into an epoch. With `go_on`, starts a new log. */
MUST_USE struct error *db_seal(struct db_writer *writer, bool go_on);
MUST_USE struct error *db_writer_reset(struct db_writer *writer);
/* Deletes a run, with its log if that is live. */
MUST_USE struct error *db_writer_drop_run(struct db_writer *writer, uint32_t run);
void db_writer_close(struct db_writer *writer);
