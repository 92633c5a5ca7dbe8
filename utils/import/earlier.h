/* Finds earlier imports of the same data in a database. */
#pragma once

#include "pp/profile/selection.h"

/* Appends the runs with this identity to `out`. Returns the last complete one (with
 * DB_IMPORT_ENDS), or 0. */
uint32_t imports_find(const char *database, const char *identity, struct numbers *out);
