/* Makes the summaries of an epoch from its rows, and verifies them against those. */
#pragma once

#include "libdb/pacer.h"
#include "libdb/quota.h"
#include "libdb/read/summary.h"

/* Adds the summaries that are worth their room to a complete epoch in `dir`. One that cannot be
 * written is left out. Returns false if the pacer, which may be NULL, has cancelled. */
bool db_summarise(int dir, struct db_quota *quota, const struct db_pacer *pacer);
/* Returns an error if the epoch has this summary, and it is damaged or differs from the rows. */
MUST_USE struct error *db_summary_verify(const struct db_segment *epoch, uint64_t number,
					 enum db_summary kind);
