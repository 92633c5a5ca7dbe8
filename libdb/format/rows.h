/* The rows of one image, in order of address, as a run of blocks. */
#pragma once

#include "libdb/format/block.h"
#include "libdb/format/tables.h"

struct db_row {
	uint64_t address;
	uint32_t image; /* not stored: a run of rows belongs to one image */
	uint32_t context;
	uint32_t caller; /* a frame's position plus one, or 0 */
	uint32_t slice;
	uint64_t samples, weight;
};

enum {
	ROW_COLUMNS = 6
};

struct row_writer {
	struct buf *out;
	enum block_packing packing;

	/* Private. */
	struct buf columns[ROW_COLUMNS];
	uint64_t any_bits[ROW_COLUMNS];
	struct db_row last;
	uint64_t unit;
	uint32_t count;
};

/* Addresses must not decrease. */
void row_writer_add(struct row_writer *writer, const struct db_row *row);
/* Writes what is pending and frees the writer's memory. It may then be used for another run. */
void row_writer_finish(struct row_writer *writer);

struct row_reader {
	struct cursor blocks;
	const struct db_tables *tables; /* against which each row is checked */
	struct db_row row;		/* the current one */
	uint32_t count;			/* of the rows so far, skipped ones included */
	struct error *error;		/* why reading ended early; freed with the reader */

	/* Private. */
	struct cursor columns[ROW_COLUMNS];
	struct buf scratch;
	uint64_t unit;
	uint32_t left;
	bool at_block_start;
};

/* Returns false at the end, and on an error. */
bool row_reader_next(struct row_reader *reader);
/* Skips the blocks that have no rows at this address or above. */
void row_reader_skip(struct row_reader *reader, uint64_t address);
void row_reader_release(struct row_reader *reader);

/* Orders rows by image, then address, keeping the order of equals. */
void db_rows_sort(struct db_row *rows, size_t count);
/* Orders the rows of one address by context, caller and slice, which packs best. `scratch` has room
 * for as many rows. */
void db_rows_order(struct db_row *rows, size_t count, struct db_row *scratch);
