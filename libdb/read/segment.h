/* A segment is one log record, one epoch, or the series of a summary, open for reading. */
#pragma once

#include "libdb/format/manifest.h"
#include "libdb/format/rows.h"
#include "libdb/images/images.h"

#define DB_INDEX "index"
#define DB_STACKS "stacks"

struct db_segment {
	struct db_tables tables;
	struct db_path name; /* for messages */

	/* Private. All but `owned` are borrowed. */
	struct buf owned;
	int dir; /* an epoch's directory, or a summary's file; -1 for a log record */
	bool is_one_file;
	struct db_section frames;      /* only in one file */
	struct cursor stacks, rows;    /* only for a log record */
	struct db_symbol_cache *cache; /* names a log record's addresses */
};

/* One image of a segment. It must not move while it is open. */
struct db_image_reader {
	struct row_reader rows;
	const struct symtab
		*symbols; /* covers the image's rows and frames; NULL unless asked for */

	/* Private. */
	struct buf bytes;
	struct symtab own_symbols;
};

MUST_USE struct error *db_segment_open_epoch(int dir, uint64_t number, struct db_segment *out);
/* `record` is the body of a log record. */
MUST_USE struct error *db_segment_open_record(struct cursor record, uint64_t log,
					      struct db_symbol_cache *cache,
					      struct db_segment *out);
/* Opens a file of an epoch that holds the body of a log record. */
MUST_USE struct error *db_segment_open_file(int dir, uint64_t number, const char *name,
					    struct db_segment *out);
/* Fills tables.frames. */
MUST_USE struct error *db_segment_load_frames(struct db_segment *segment);
/* Verifies all of the image's bytes first, so that a damaged file gives no rows at all. */
MUST_USE struct error *db_segment_open_image(const struct db_segment *segment, uint32_t image,
					     bool with_symbols, struct db_image_reader *out);
/* Like that, but reads only the symbols. */
MUST_USE struct error *db_segment_open_symbols(const struct db_segment *segment, uint32_t image,
					       struct db_image_reader *out);
/* Releases the reader, and returns the error that ended its rows early, if any. */
MUST_USE struct error *db_segment_close_image(const struct db_segment *segment, uint32_t image,
					      struct db_image_reader *reader);
/* Appends a part of one of its files. The segment must not be a log record. */
MUST_USE struct error *db_segment_read(const struct db_segment *segment, struct db_section part,
				       struct buf *out);
void db_segment_release(struct db_segment *segment);

struct db_segments {
	struct db_segment *at;
	size_t len, cap;
};

void db_segments_release(struct db_segments *segments);
