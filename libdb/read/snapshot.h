/* A snapshot of a database. Each sample committed before the open is seen exactly once, even if the
 * log is sealed meanwhile. Use from one thread. */
#pragma once

#include "libdb/read/segment.h"

#define DB_RUN_LATEST UINT32_MAX
#define DB_RUN_ALL (UINT32_MAX - 1)

struct db_range {
	int64_t since, until; /* wall time */
	uint32_t run;
	uint64_t after_slice, through_slice; /* sequence numbers; 0 for no bound */
	bool only_marked;		     /* epochs without a mark may be left out */
};

#define DB_EVERYTHING \
	((struct db_range){ .since = INT64_MIN, .until = INT64_MAX, .run = DB_RUN_ALL })

/* Whether the epoch may have slices in the range, whose run must not be DB_RUN_LATEST. */
bool db_range_has_epoch(const struct db_range *range, const struct db_epoch *epoch);

struct db_snapshot;

/* Pins the epochs that overlap `range`. A range with no data is not an error. */
MUST_USE struct error *db_snapshot_open(const char *path, struct db_range range,
					struct db_snapshot **out);
void db_snapshot_close(struct db_snapshot *snapshot); /* accepts NULL */

/* For scoped(). */
static inline void db_snapshot_closep(struct db_snapshot **snapshot)
{
	db_snapshot_close(*snapshot);
}

int db_snapshot_directory(const struct db_snapshot *snapshot);
const struct db_manifest *db_snapshot_manifest(const struct db_snapshot *snapshot);
/* The range, with DB_RUN_LATEST resolved. */
struct db_range db_snapshot_range(const struct db_snapshot *snapshot);
/* Damage that was found on opening. The damaged data is not in the snapshot. */
const struct texts *db_snapshot_damage(const struct db_snapshot *snapshot);

/* Segments come in the order of their slices, and may hold slices outside the range. */
size_t db_snapshot_segment_count(const struct db_snapshot *snapshot);
/* Returns the epoch of a segment, or NULL for a log record. */
const struct db_epoch *db_snapshot_epoch(const struct db_snapshot *snapshot, size_t index);
/* Release `out` whatever the result, and before the snapshot is closed. */
MUST_USE struct error *db_snapshot_open_segment(struct db_snapshot *snapshot, size_t index,
						struct db_segment *out);
/* Whether the epoch was deleted after it was pinned, by a reset or to meet the size cap. */
bool db_snapshot_epoch_is_gone(const struct db_snapshot *snapshot, const struct db_epoch *epoch);

/* Finds the times that a run spans. `since` lies after `until` if the run has no slice. */
MUST_USE struct error *db_held_range(const char *path, uint32_t run, struct db_range *out);
