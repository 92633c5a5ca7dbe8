/* Reads the rows of a log record or an epoch into a profile's buckets. */
#pragma once

#include "pp/scan/scan_segment.h"

/* `time_steps` are by slice. What is damaged is noted and left out. */
void scan_rows(struct scanner *scanner, struct db_segment *segment, const uint32_t *time_steps);
