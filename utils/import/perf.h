/* Imports a perf.data, unless it was imported before. */
#pragma once

#include "daemon/import/binaries.h"

/* Prints what it imported. */
MUST_USE struct error *import_perf(const char *path, const char *database,
				   const struct binaries_options *options, struct texts *notes);
