/* Why stacks are cut short, in words. */
#pragma once

#include "libdb/format/tables.h"

struct db_truncation {
	const char *label; /* in words */
	const char *path;  /* of its frame */
	const char *field; /* in JSON */
};

const struct db_truncation *db_truncation_of(enum db_counter counter);
/* The samples whose user stack was unwound, or should have been. */
uint64_t db_stacks_tried(const uint64_t *counters);
/* "99.2% whole (cut short: 0.5% bad frame, ...)"; nothing if none was tried. */
void db_stacks_describe(const uint64_t *counters, struct buf *out);
