/* Chooses what a scan reads for each segment: the smallest file that gives the exact answer. */
#pragma once

#include "pp/scan/scan_segment.h"

/* Release `out` whatever the result. */
MUST_USE struct error *plan_open_segment(const struct scanner *scanner,
					 struct db_snapshot *snapshot, size_t index,
					 struct db_segment *out);
