/* The `totals` file of a rolled-up epoch: samples by event and application in the original slices,
 * so that a spike can be found after its detail has gone. */
#pragma once

#include "libdb/format/log.h"
#include "libdb/read/segment.h"

#define DB_TOTALS "totals"

/* Adds a segment's slices and sums to a batch that starts empty. */
MUST_USE struct error *db_totals_add(struct db_batch *totals, const struct db_segment *segment);
void db_totals_encode(struct db_batch *totals, struct buf *out);
/* Opens the segment with an epoch's shortest slices: its totals if they can be read, or else the
 * epoch itself. */
MUST_USE struct error *db_segment_open_finest(int dir, const struct db_epoch *epoch,
					      struct db_segment *out);
/* Opens an epoch's totals, as a segment with one image. */
MUST_USE struct error *db_segment_open_totals(int dir, uint64_t number, struct db_segment *out);
