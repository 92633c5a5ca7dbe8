/* Adds the selected slices to a profile, in order of time: its coverage, milestones, totals and
 * time steps. */
#pragma once

#include "pp/scan/scan_segment.h"

/* Returns the slice's time step, or LEFT_OUT. For a summary's slice it may return DB_SPLIT, and
 * then adds nothing. */
uint32_t slices_take(const struct scanner *scanner, struct db_range range,
		     const struct db_tables *from, uint32_t number, struct db_span span);
