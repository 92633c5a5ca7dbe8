/* The one writer of a database: its lock and its commits. Use from one thread at a time. */
#pragma once

#include "libdb/quota.h"
#include "libdb/write/clock_steps.h"

struct db_store {
	int dir;
	int lock;
	struct db_manifest manifest; /* as readers see it */
	struct db_quota quota;
	struct db_clock_steps clock_steps; /* noted by whoever expires epochs */
	uint64_t building;	 /* an epoch that is being written, which sweeps leave alone */
	bool manifest_unsynced;	 /* a power cut could still bring back the one before */
	unsigned nameless_seals; /* in a row, that could not read an image's names */
};

#define DB_STORE_NONE ((struct db_store){ .dir = -1, .lock = -1 })

/* Takes the lock. With `create`, a missing or empty directory becomes a database; any other that is
 * not one is left as it is. ERROR_BUSY means that another process writes there. */
MUST_USE struct error *db_store_open(const char *path, bool create, struct db_store *out);
/* Only the lock, on `store->dir`; for a database that has no manifest to open it by. */
MUST_USE struct error *db_store_lock(struct db_store *store, const char *path);
void db_store_close(struct db_store *store);

/* Makes an empty directory for a new epoch. */
MUST_USE struct error *db_store_new_epoch(struct db_store *store, uint64_t *number, int *dir);
/* Puts `next` in place of the manifest, taking it over. After an error, either may be live; look
 * at store->manifest. */
MUST_USE struct error *db_store_commit(struct db_store *store, struct db_manifest *next);
MUST_USE struct error *db_store_sync_manifest(struct db_store *store);
/* Deletes the logs and epochs that the manifest does not name. Epochs that a reader has pinned
 * stay for a later sweep, unless `regardless`. */
MUST_USE struct error *db_store_sweep(struct db_store *store, bool regardless);
/* Drops every sample and every image. */
MUST_USE struct error *db_store_reset(struct db_store *store);
/* Gives a damaged file, or the files of a directory, second names under damaged/, so that they
 * outlive their deletion. */
MUST_USE struct error *db_store_keep_damaged(struct db_store *store, const char *path);
