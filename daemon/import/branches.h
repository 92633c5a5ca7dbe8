/* Counts the branch records of imported samples, as the events that DB_BRANCH_RECORDS describes. */
#pragma once

#include "daemon/count/aggregator.h"
#include "daemon/track/resolve.h"
#include "events/perfdata/decode.h"

/* Counts the branches that end in a program or library. `who` has the position of the event
 * DB_BRANCHES_TAKEN, which DB_BRANCHES_REACHED must follow. */
void branches_count(struct resolver *resolver, struct process *process, struct context_key who,
		    const struct perf_decoded *sample, struct raw_slice *slice);
