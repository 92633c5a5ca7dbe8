/* Rewrites neighbouring epochs as one, with longer slices. Counts by address stay exact. */
#pragma once

#include "libdb/pacer.h"
#include "libdb/write/store.h"

/* A roll-up holds its inputs' tables, and one image's rows, in memory. */
#define DB_MAX_INPUTS 200

struct db_epochs {
	struct db_epoch *at;
	size_t len, cap;
};

/* All zeroes is no job. */
struct db_rollup {
	struct db_epochs inputs; /* neighbours in the manifest, of one run */
	struct db_epochs day;	 /* all epochs of their day, in which to find the busiest time */
	enum db_level level;	 /* DB_LEVEL_SEALED for a join */
	uint64_t frame_memory;	 /* see struct db_plan */
	bool salvage;		 /* leave out what cannot be read, and count it as lost */
	const struct db_pacer *pacer; /* may be NULL */

	/* Private. */
	struct db_quota *quota;
	int dir;
	struct db_epoch result;
};

/* The most bytes of epochs that one job may read. */
uint64_t db_rollup_most_bytes(struct db_store *store);
/* Returns about how many bytes of memory a planned job takes. */
uint64_t db_rollup_memory(const struct db_rollup *job);

/* Makes the new epoch's directory. Whatever it returns, db_rollup_end() must follow. */
MUST_USE struct error *db_rollup_begin(struct db_store *store, struct db_rollup *job);
/* Writes the new epoch. It may run on another thread, while the store is in use. */
MUST_USE struct error *db_rollup_run(struct db_rollup *job);
/* Commits the roll-up if `outcome` is NULL, and otherwise returns `outcome`. Clears the job. */
MUST_USE struct error *db_rollup_end(struct db_store *store, struct db_rollup *job,
				     struct error *outcome);
/* Begins, runs and ends a roll-up on the calling thread. */
MUST_USE struct error *db_rollup_do(struct db_store *store, struct db_rollup *job);
