/* A source is what a part of history is read from: one summary, an epoch's rows, or its totals.
 *
 * A summary is a segment whose rows are its *series*: each distinct address, context and caller,
 * with its sum over the whole period. Series are numbered from 0, in the order of the rows. Each
 * slice has a list of sums by series. So names and callers are looked up once, however many slices
 * are read. */
#pragma once

#include "libdb/read/segment.h"
#include "libdb/summary/kinds.h"

/* What a source may be besides an enum db_summary_kind. Their period is one epoch. */
enum {
	DB_SOURCE_TOTALS = DB_SUMMARY_KINDS,
	DB_SOURCE_ROWS
};

#define DB_MAX_SERIES (UINT32_C(1) << 24)
#define DB_CONTENTS_ENTRIES 8

struct db_summary_slice {
	struct db_span span;
	uint64_t offset, size; /* of its sums */
};

struct db_summary_image {
	uint32_t first_series, series;
};

struct db_sum {
	uint64_t samples, weight;
};

struct db_source {
	struct db_segment segment;
	unsigned kind;
	/* The rest is only for a summary. */
	uint64_t bytes;
	uint64_t
		rarity; /* callers with under 1/rarity of the samples may be pruned; 0 if none is */
	uint32_t series;
	VEC(struct db_summary_slice) slices;
	VEC(struct db_summary_image) images;

	/* Private. */
	int fd;
};

#define DB_SOURCE_NONE ((struct db_source){ .fd = -1 })

/* Release `out` whatever the result. A summary that was not made gives ENOENT. */
MUST_USE struct error *db_source_open(int db, const struct db_period *period, unsigned kind,
				      struct db_source *out);
void db_source_release(struct db_source *source);

/* Appends a summary's index to a file's bytes, and says where it is. `payload` has its tables. */
void db_summary_put_index(const struct db_source *summary, struct buf *payload, struct buf *file,
			  struct db_section *where);
/* Ends a file, with the places of the indexes by kind. */
void db_summary_put_contents(const struct db_section indexes[DB_CONTENTS_ENTRIES],
			     struct buf *file);

static inline bool db_source_is_summary(const struct db_source *source)
{
	return source->kind < DB_SUMMARY_KINDS;
}

static inline struct db_span db_source_span(const struct db_source *source, uint32_t slice)
{
	const struct db_tables *tables = &source->segment.tables;

	return db_source_is_summary(source) ? source->slices.at[slice].span
					    : db_span_of(tables, &tables->slices.at[slice]);
}

/* Reads the next series of a summary's image, and gives its number. */
bool db_source_next_series(const struct db_source *source, struct db_image_reader *reader,
			   uint32_t *series);
/* Adds what each series has in one slice of a summary to sums[places[series]]. If `places` is
 * NULL, the sums are by series. */
MUST_USE struct error *db_source_add_slice(const struct db_source *source, uint32_t slice,
					   const uint32_t *places, struct db_sum *sums);
