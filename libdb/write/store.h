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
	bool is_summarising;	 /* the same for a file of summaries */
	bool manifest_unsynced;	 /* a power cut could still restore the previous manifest */
	unsigned nameless_seals; /* consecutive seals that could not read an image's names */
};

#define DB_STORE_NONE ((struct db_store){ .dir = -1, .lock = -1 })

/* Takes the lock. With `create`, a missing or empty directory becomes a database; any other
 * directory that is not a database is left as it is. ERROR_BUSY means that another process writes
 * there. */
MUST_USE struct error *db_store_open(const char *path, bool create, struct db_store *out);
/* Takes only the lock, on `store->dir`. This is for a database whose manifest is lost. */
MUST_USE struct error *db_store_lock(struct db_store *store, const char *path);
void db_store_close(struct db_store *store);
/* Gives up the lock and the directory, but frees nothing, because a stuck thread may use the quota.
 */
void db_store_let_go(struct db_store *store);

/* Makes an empty directory for a new epoch. */
MUST_USE struct error *db_store_new_epoch(struct db_store *store, uint64_t *number, int *dir);
/* Replaces the manifest with `next`, and takes ownership of it. After an error, either manifest may
 * be live; store->manifest shows which. */
MUST_USE struct error *db_store_commit(struct db_store *store, struct db_manifest *next);
MUST_USE struct error *db_store_sync_manifest(struct db_store *store);
/* Deletes the logs and epochs that the manifest does not name, and their summaries. Epochs that a
 * reader has pinned stay for a later sweep, unless `regardless`. */
MUST_USE struct error *db_store_sweep(struct db_store *store, bool regardless);
/* Drops every sample and every image. */
MUST_USE struct error *db_store_reset(struct db_store *store);
/* Hard-links a damaged file, or the files of a directory, under damaged/, so that they survive
 * their deletion. */
MUST_USE struct error *db_store_keep_damaged(struct db_store *store, const char *path);
