/* Keeps how far a database has been pushed to one receiver, which cannot be asked for that. */
#pragma once

#include "libdb/format/tables.h"

struct otlp_position {
	uint64_t last; /* the highest sequence number of the slices that are done */
	int64_t end;   /* their latest time */
	/* A slice that took several requests. Its rows with a key below `key` are done. */
	struct {
		uint64_t first, last;
		int64_t start;
		uint64_t key;
	} part;
};

/* The file that holds a position. It is locked while it is open. A zeroed one is closed. */
struct otlp_position_file {
	char *path; /* NULL while it is closed */
	int dir, lock;
};

/* Reads the position, which is zero at first, and proves that it can be stored. A `directory` of
 * NULL means the user's directory for state. */
MUST_USE struct error *otlp_position_open(struct otlp_position_file *file, const char *directory,
					  const uint8_t database[DB_ID_SIZE], const char *receiver,
					  struct otlp_position *out);
/* Replaces the file atomically, and syncs it. */
MUST_USE struct error *otlp_position_store(const struct otlp_position_file *file,
					   const struct otlp_position *position);
void otlp_position_close(struct otlp_position_file *file);
MUST_USE struct error *otlp_position_decode(struct cursor bytes, struct otlp_position *out);
