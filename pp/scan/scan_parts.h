/* Reads the parts of a plan into a profile, on as many threads as help. Each thread fills a profile
 * of its own from a run of parts, and those are added up in order. */
#pragma once

#include "pp/scan/prune.h"
#include "pp/scan/scan_segment.h"

/* Adds the paths of the summaries that could not be read to `unreadable`. If there are any, the
 * profile is of no use. Marks the epochs that had damage in `is_damaged`, which is by part. */
void scan_parts(struct scanner *scanner, struct pruner *pruner, int db,
		const struct db_parts *parts, struct texts *unreadable, bool *is_damaged);
