/* Importing OProfile's sessions, each once. */
#pragma once

#include "utils/import/binaries.h"

/* Says what it did. If `sessions` is empty, it gets the names of all. */
MUST_USE struct error *import_oprofile(const char *directory, const char *database,
				       struct texts *sessions, struct binary_search search,
				       struct texts *notes);
