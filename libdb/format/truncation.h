/* Names and describes the reasons why stacks are truncated. */
#pragma once

#include "libdb/format/tables.h"

struct db_truncation {
	const char *label; /* for messages */
	const char *path;  /* the image path of the frame that marks the truncation */
	const char *field; /* the key in JSON */
};

const struct db_truncation *db_truncation_of(enum db_counter counter);
/* Returns the number of samples whose user stack was unwound, or should have been. */
uint64_t db_stacks_tried(const uint64_t *counters);
/* Appends text such as "99.2% whole (cut short: 0.5% bad frame, ...)", or nothing if no stack was
 * tried. */
void db_stacks_describe(const uint64_t *counters, struct buf *out);
