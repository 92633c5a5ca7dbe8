/* Imports OProfile's sessions, skipping those that were imported before. */
#pragma once

#include "utils/import/binaries.h"

/* Prints what it imported. If `sessions` is empty, imports all sessions, and may fill it with their
 * names. */
MUST_USE struct error *import_oprofile(const char *directory, const char *database,
				       struct texts *sessions, struct binary_search search,
				       struct texts *notes);
