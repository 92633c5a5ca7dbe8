/* Sorts any amount of items by time in a fixed amount of memory, by way of a temporary file. Items
 * of one time keep their order. */
#pragma once

#include "libbase/cursor.h"

struct spool_item {
	int64_t time;
	uint32_t kind; /* the caller's */
	struct cursor bytes;
};

struct spool;

/* A file without a name, under $TMPDIR or else /var/tmp. */
MUST_USE struct error *temporary_file(int *out);

MUST_USE struct error *spool_open(struct spool **out);
/* The item's bytes are `head` and then its own. Times must not be negative. */
MUST_USE struct error *spool_add(struct spool *spool, struct cursor head, struct spool_item item);
/* Nothing may be added afterwards. The item lasts until the next call, and has no bytes at the end.
 */
MUST_USE struct error *spool_next(struct spool *spool, struct spool_item *out);
void spool_close(struct spool *spool); /* accepts NULL */
