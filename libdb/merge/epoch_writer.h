/* Writes the files of one epoch. Nothing sees them until a manifest names the epoch. */
#pragma once

#include "libbase/symtab.h"
#include "libdb/quota.h"

struct epoch_writer {
	struct db_quota *quota;
	int dir; /* borrowed */
	struct db_tables *tables;

	/* Private. */
	struct pending_file {
		struct buf bytes;
		uint32_t name;
	} own, shared;
	uint32_t own_id;
	uint64_t bytes;
};

/* Adds an image's section: its symbols, then `rows`. Images with the same content must come one
 * after the other. Those that are `shared` go into one file. */
MUST_USE struct error *epoch_writer_add(struct epoch_writer *writer, uint32_t image, bool shared,
					const struct symtab *symbols, const struct buf *rows);
/* Writes the index, and fills in all of `out` but its number. Its size is that of the contents. */
MUST_USE struct error *epoch_writer_finish(struct epoch_writer *writer, struct db_epoch *out);
void epoch_writer_release(struct epoch_writer *writer);

/* Fills in the run, times and totals of an epoch. */
void db_epoch_describe(const struct db_tables *tables, struct db_epoch *out);
