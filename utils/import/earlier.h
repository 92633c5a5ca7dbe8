/* What a database has imported before. */
#pragma once

#include "pp/profile/selection.h"

static inline void numbers_release(struct numbers *numbers)
{
	vec_release(numbers);
}

/* Lists the runs of that identity, and gives the last that has DB_IMPORT_ENDS, or 0. */
uint32_t imports_find(const char *database, const char *identity, struct numbers *out);
