/* Finds a fleet's stored summaries. A summary is known by the fingerprint of the commits that it
 * was made from. A lookup therefore finds only summaries of exactly the commits that are there now,
 * whoever has pushed since. */
#pragma once

#include "libbase/intmap.h"
#include "libbase/strpool.h"
#include "pp/fleet/server/schema.h"

/* Each host has summaries by HOUR and DAY. All hosts together have one for this length. */
#define FLEET_BEAT (10 * SECOND)

/* A fingerprint is the summary's length plus the sum of this over its commits. */
static inline uint64_t attempt_hash(uint64_t attempt)
{
	uint64_t product = attempt * UINT64_C(11400714819323198485);

	return product ^ (product >> 32);
}

#define ATTEMPT_HASH \
	"bitXor(attempt * 11400714819323198485, bitShiftRight(attempt * 11400714819323198485, 32))"

/* Slices of one host that follow each other without a gap, a reboot or a change of run. A slice
 * with a mark is a chain by itself. */
struct chain {
	int64_t start, end, covered, longest;
	uint32_t slices, boot, run, mark;
};

struct summary {
	uint64_t attempt; /* the id of its rows in `sums` and `totals` */
	uint64_t fingerprint;
	uint64_t slices;
	size_t first_chain, end_chain; /* a summary of all hosts has none */

	/* What its rows hold now. */
	uint64_t slices_in_totals, samples_in_totals, samples_in_sums;
	bool overflows;
};

/* A zeroed struct is empty. */
struct summaries {
	struct buf wanted;	/* fingerprints */
	struct fleet_days days; /* on which those begin */
	SET(struct summary) all;
	VEC(struct chain) chains;
	struct strpool marks;
	struct intmap intact; /* by fingerprint */
};

/* `start` is that of any of its slices. */
void summaries_want(struct summaries *summaries, uint64_t fingerprint, int64_t start);
MUST_USE struct error *summaries_find(struct summaries *summaries, struct client *client);
/* Returns NULL unless such a summary was found, with all of its rows. */
const struct summary *summaries_get(const struct summaries *summaries, uint64_t fingerprint);

/* Counts what the rows of `all` hold. Without `drops_copies`, a repeated insert may count twice. */
MUST_USE struct error *summaries_measure(struct summaries *summaries, struct client *client,
					 struct fleet_days days, bool drops_copies);
/* Whether no rows were missing when it was measured. */
bool summary_is_intact(const struct summary *summary);
/* Appends the columns that commit a summary, after `day` and `lot`. */
void summary_put(const struct summaries *summaries, const struct summary *summary, struct buf *out);
void summaries_release(struct summaries *summaries);
