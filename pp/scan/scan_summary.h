/* Reads a summary into a profile's buckets. */
#pragma once

#include "pp/scan/prune.h"
#include "pp/scan/scan_segment.h"

/* `time_steps` are by slice. After an error, the profile has only some of the samples. */
MUST_USE struct error *scan_summary(struct scanner *scanner, struct pruner *pruner,
				    struct db_source *summary, const uint32_t *time_steps);
