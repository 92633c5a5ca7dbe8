/* Merges parts into one epoch, image by image, so that memory does not grow with their rows. */
#pragma once

#include "libdb/part.h"

/* Past this many contents in one epoch, the smallest share a file. */
#define DB_MOST_SAMPLE_FILES 256

/* Writes the epoch into the empty directory `dir` and describes it in `out`. */
MUST_USE struct error *db_combine(struct db_part *parts, size_t count, int dir,
				  struct db_epoch *out);
