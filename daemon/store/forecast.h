/* Estimates how much history a database will hold, from the rate at which it has grown. */
#pragma once

#include "libdb/format/manifest.h"

struct growth {
	uint64_t bytes;
	int64_t time;
};

/* Returns 0 while nothing is known. The estimate errs on the short side until the database has
 * rolled-up epochs to go by. */
int64_t forecast_retention(const struct db_manifest *manifest, struct growth log,
			   struct db_limits limits);
