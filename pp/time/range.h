/* From --since and --until to a range of slices. */
#pragma once

#include "libdb/read/snapshot.h"

/* Narrows `range` by the values of --since and --until, which may be NULL: times, or marks. */
MUST_USE struct error *range_resolve(const char *database, const char *since, const char *until,
				     int64_t now, struct db_range *range);
