/* Importing a perf.data, once. */
#pragma once

#include "daemon/import/binaries.h"

/* Says what it did. */
MUST_USE struct error *import_perf(const char *path, const char *database,
				   const struct binaries_options *options, struct texts *notes);
