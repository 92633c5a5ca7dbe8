/* The manifest lists the live epochs and the live log. Replacing it commits a change. */
#pragma once

#include "libdb/format/tables.h"

#define DB_FORMAT 1
#define DB_MANIFEST "MANIFEST"
#define DB_LOCK "lock"
#define DB_TIMELINE "timeline"
#define DB_SUMMARIES "summaries"
#define DB_MAGIC "EVERPROF"
#define DB_MAGIC_SIZE 8
#define DB_REBUILD "'everprof check --repair' rebuilds it"

struct db_epoch {
	uint64_t number;
	uint32_t run;
	uint32_t marks;
	int64_t start, end; /* the wall times that its slices span */
	uint64_t bytes;	    /* on disk, in whole blocks */
	uint64_t samples;
	uint64_t first_slice, last_slice;
	uint32_t level; /* how far it was rolled up */
};

/* A member of 0 means no limit. In limits that a user asks for, it means that none was given. */
struct db_limits {
	int64_t keep, keep_detail;
	uint64_t max_size;
};

struct db_manifest {
	uint8_t id[DB_ID_SIZE];
	char host[72];
	uint64_t compatible;	     /* features that a reader may ignore, but a writer may not */
	uint64_t log;		     /* the live log's number; 0 for none */
	uint32_t log_run;	     /* the run that was written last */
	uint32_t last_run;	     /* the highest run number so far */
	uint64_t next_number;	     /* for a log or an epoch */
	uint64_t next_slice;	     /* above every slice number that the live log may use */
	struct db_limits limits;     /* the limits that were last asked for */
	VEC(struct db_epoch) epochs; /* in order of their slices */
};

MUST_USE struct error *db_manifest_read(int dir, struct db_manifest *out);
/* Durable once `dir` is synced. */
MUST_USE struct error *db_manifest_write(int dir, const struct db_manifest *manifest);
/* Sets a new random id, and this machine's host name. */
MUST_USE struct error *db_manifest_identify(struct db_manifest *manifest);
struct db_manifest db_manifest_copy(const struct db_manifest *manifest);
struct db_manifest db_manifest_without_epochs(const struct db_manifest *manifest);
const struct db_epoch *db_manifest_find(const struct db_manifest *manifest, uint64_t number);
void db_manifest_release(struct db_manifest *manifest);

/* Returned by value, so that `db_epoch_path(n).text` lasts to the end of its statement. */
struct db_path {
	char text[80];
};

/* These paths are relative to the database's directory. */
struct db_path db_epoch_path(uint64_t number);
struct db_path db_log_path(uint64_t number);
