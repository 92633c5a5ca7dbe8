/* Decides which summaries the daemon writes next. Only summariser_run() is for the background
 * thread; use the rest from the writer thread. All zeroes is a new one. */
#pragma once

#include "libdb/compact/rollup.h"
#include "libdb/summary/period.h"

struct summariser {
	struct db_epochs epochs; /* a copy of the period's */
	struct db_period period;
	uint64_t memory; /* the most that the job may take */

	struct texts avoided; /* the files that failed in this hour */
	int64_t paused_until;
	/* None was due in this hour, when the manifest had this next number and so many epochs. */
	int64_t idle_hour;
	uint64_t idle_number, idle_count;
};

/* Chooses the next period, and returns false if none is due. `keep` is that of the limits. */
bool summariser_begin(struct summariser *summariser, struct db_store *store, int64_t now,
		      int64_t keep);
MUST_USE struct error *summariser_run(const struct summariser *summariser, struct db_quota *quota,
				      const struct db_pacer *pacer);
/* Takes ownership of the outcome. Reports work without summaries, so a failure needs no warning. */
void summariser_end(struct summariser *summariser, struct db_store *store, struct error *outcome);
/* Deletes all summaries to make room, and writes none for a day. Returns false if there were none.
 */
bool summariser_yield(struct summariser *summariser, struct db_store *store, int64_t now);
void summariser_release(struct summariser *summariser);
