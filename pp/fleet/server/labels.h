/* The column `labels` of a fleet's contexts. After the samples' labels, it has a NUL and KEY=VALUE
 * for each further name that the context has. So a new key needs no change to a running fleet's
 * tables, and a release that does not know it reads the rest. */
#pragma once

#include "libdb/format/tables.h"

void labels_put(struct buf *row, const struct db_tables *tables, const struct db_context *context);
void labels_read(struct cursor *row, struct strpool *strings, struct db_context *context);
