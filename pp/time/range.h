/* Turns --since and --until into a range of slices. */
#pragma once

#include "libdb/read/snapshot.h"

/* Narrows `range` by the values of --since and --until. Each is a time, a mark's name or NULL. */
MUST_USE struct error *range_resolve(const char *database, const char *since, const char *until,
				     int64_t now, struct db_range *range);
