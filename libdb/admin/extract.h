/* Copies some of a database's samples into an archive, as a database of their own. */
#pragma once

#include "libdb/admin/archive.h"
#include "libdb/merge/row_filter.h"
#include "libdb/read/snapshot.h"

/* `scratch` is an empty directory. What is damaged is left out, and named in `damage`. */
MUST_USE struct error *db_extract(struct db_snapshot *snapshot, const struct db_filter *filter,
				  int scratch, struct db_archive *archive, uint64_t *samples,
				  struct texts *damage);
