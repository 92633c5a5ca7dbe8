/* Sorts any number of items by time in a fixed amount of memory, by way of a temporary file. Items
 * with equal times keep their order. */
#pragma once

#include "libbase/cursor.h"

struct spool_item {
	int64_t time;
	uint32_t kind; /* defined by the caller */
	struct cursor bytes;
};

struct spool;

/* Creates a file without a name, under $TMPDIR or else /var/tmp. */
MUST_USE struct error *temporary_file(int *out);

MUST_USE struct error *spool_open(struct spool **out);
/* Adds an item, whose stored bytes are `head` followed by `item.bytes`. Times must not be
 * negative. */
MUST_USE struct error *spool_add(struct spool *spool, struct cursor head, struct spool_item item);
/* Returns the next item, which is valid until the next call. An item without bytes marks the end.
 * Nothing may be added after the first call. */
MUST_USE struct error *spool_next(struct spool *spool, struct spool_item *out);
void spool_close(struct spool *spool); /* accepts NULL */
