/* The files under summaries/: which is due, writing it, and deleting the stale ones. They say
 * nothing that the epochs do not, so the manifest does not list them, and any may be deleted. */
#pragma once

#include "libdb/pacer.h"
#include "libdb/quota.h"
#include "libdb/summary/period.h"

/* Which periods may get a file now. */
struct db_summary_times {
	int64_t now;	/* the last period goes on, unless it ends by then */
	int64_t cutoff; /* a period that starts before this is expiring, and would soon be stale */
	const struct texts *avoided; /* paths that could not be written; may be NULL */
};

/* Finds the newest period that lacks its file, but not before the shorter ones in it. */
bool db_summaries_find_due(int db, const struct db_manifest *manifest,
			   struct db_summary_times times, struct db_period *out);
/* Writes the period's file, with those summaries that are worth their room and fit into `memory`
 * bytes. It may run on another thread, if the period's epochs are a copy. `pacer` may be NULL. */
MUST_USE struct error *db_summaries_write(struct db_quota *quota, const struct db_period *period,
					  uint64_t memory, const struct db_pacer *pacer);
/* Deletes the files of no period. With `spares_drafts`, one that is being written stays. */
MUST_USE struct error *db_summaries_sweep(int db, const struct db_manifest *manifest,
					  bool spares_drafts);
