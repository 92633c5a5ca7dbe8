#include "libdb/summary/source.h"

#include "libbase/os/file.h"
#include "libdb/format/columns.h"
#include "libdb/read/totals.h"

#define CONTENTS_SIZE (BLOCK_HEADER_SIZE + sizeof(uint32_t) * 2 * DB_CONTENTS_ENTRIES)

/* The order of each list is the stored order: append to them only. */
static const struct column slice_columns[] = {
	COLUMN(struct db_summary_slice, span.slices, 0),
	COLUMN(struct db_summary_slice, span.last_start, 0),
	COLUMN(struct db_summary_slice, span.longest, 0),
	COLUMN(struct db_summary_slice, span.level, 0),
	COLUMN(struct db_summary_slice, offset, 0),
	COLUMN(struct db_summary_slice, size, 0),
};
static const struct column image_columns[] = {
	COLUMN(struct db_summary_image, first_series, 0),
	COLUMN(struct db_summary_image, series, 0),
};

#define SLICE_LAYOUT LAYOUT(struct db_summary_slice, slice_columns)
#define IMAGE_LAYOUT LAYOUT(struct db_summary_image, image_columns)

void db_summary_put_index(const struct db_source *summary, struct buf *payload, struct buf *file,
			  struct db_section *where)
{
	buf_varint(payload, summary->bytes);
	buf_varint(payload, summary->rarity);
	buf_varint(payload, summary->series);
	buf_varint(payload, summary->segment.frames.offset);
	buf_varint(payload, summary->segment.frames.size);
	columns_encode(SLICE_LAYOUT, summary->slices.at, summary->slices.len, payload);
	columns_encode(IMAGE_LAYOUT, summary->images.at, summary->images.len, payload);
	where->offset = file->len;
	block_put(file, payload, BLOCK_TEXT);
	where->size = file->len - where->offset;
}

void db_summary_put_contents(const struct db_section indexes[DB_CONTENTS_ENTRIES], struct buf *file)
{
	size_t start = block_begin(file);

	for (size_t i = 0; i < DB_CONTENTS_ENTRIES; i++) {
		buf_le32(file, (uint32_t)indexes[i].offset);
		buf_le32(file, (uint32_t)indexes[i].size);
	}
	block_end(file, start);
}

static bool is_consistent(const struct db_source *source)
{
	const struct db_tables *tables = &source->segment.tables;

	if (source->slices.len != tables->slices.len || source->images.len != tables->images.len)
		return false;
	for (size_t i = 0; i < tables->slices.len; i++) {
		const struct db_slice *slice = &tables->slices.at[i];
		struct db_span span = source->slices.at[i].span;

		if (!span.slices || span.slices > UINT32_MAX || span.last_start < slice->start ||
		    span.last_start > slice->end || span.longest < 0 ||
		    span.longest > slice->end - slice->start)
			return false;
	}
	vec_each(image, &source->images) {
		if ((uint64_t)image->first_series + image->series > source->series)
			return false;
	}
	return true;
}

static struct error *decode_index(struct db_source *out, struct cursor *c)
{
	TRY(db_tables_decode(&out->segment.tables, c));
	out->bytes = cursor_varint(c);
	out->rarity = cursor_varint(c);
	out->series = cursor_index(c, DB_MAX_SERIES);
	out->segment.frames.offset = cursor_varint(c);
	out->segment.frames.size = cursor_index(c, UINT32_MAX);
	columns_decode_vec(&out->slices, SLICE_LAYOUT, c, NULL);
	columns_decode_vec(&out->images, IMAGE_LAYOUT, c, NULL);
	c->overrun = c->overrun || !is_consistent(out);
	return cursor_check(c, "index");
}

static struct error *read_block(const struct db_source *source, struct db_section where,
				struct buf *bytes, struct buf *scratch, struct cursor *payload)
{
	bytes->len = 0;
	TRY(db_segment_read(&source->segment, where, bytes));
	struct cursor c = cursor_of(bytes);

	return block_get(&c, scratch, payload);
}

static struct error *open_summary(int db, struct db_source *out)
{
	scoped(buf_release) struct buf bytes = { 0 };
	scoped(buf_release) struct buf scratch = { 0 };
	struct db_section where = { .size = CONTENTS_SIZE };
	struct cursor c;
	struct stat st;

	out->segment.dir = out->fd =
		openat(db, out->segment.name.text, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	if (out->fd < 0 || fstat(out->fd, &st) != 0)
		return error_os(errno, "cannot open");
	where.offset = (uint64_t)st.st_size - MIN((uint64_t)st.st_size, where.size);
	TRY(read_block(out, where, &bytes, &scratch, &c));
	cursor_take(&c, sizeof(uint32_t) * 2 * out->kind);
	where.offset = cursor_le32(&c);
	where.size = cursor_le32(&c);
	TRY(cursor_check(&c, "table of contents"));
	if (!where.size)
		return error_os(ENOENT, "%s", db_summary_shapes[out->kind].name);
	TRY(read_block(out, where, &bytes, &scratch, &c));
	return decode_index(out, &c);
}

struct error *db_source_open(int db, const struct db_period *period, unsigned kind,
			     struct db_source *out)
{
	uint64_t number = period->first->number;

	*out = (struct db_source){ .kind = kind, .fd = -1 };
	if (db_source_is_summary(out)) {
		out->segment =
			(struct db_segment){ .name = db_period_path(period), .is_one_file = true };
		return error_wrap(open_summary(db, out), "%s", out->segment.name.text);
	}
	TRY(dir_open(db, db_epoch_path(number).text, &out->fd));
	return kind == DB_SOURCE_TOTALS ? db_segment_open_totals(out->fd, number, &out->segment)
					: db_segment_open_epoch(out->fd, number, &out->segment);
}

void db_source_release(struct db_source *source)
{
	db_segment_release(&source->segment);
	vec_release(&source->slices);
	vec_release(&source->images);
	fd_close(&source->fd);
}

bool db_source_next_series(const struct db_source *source, struct db_image_reader *reader,
			   uint32_t *series)
{
	const struct db_summary_image *image = &source->images.at[reader->rows.row.image];
	bool has_row = row_reader_next(&reader->rows);
	uint32_t count = reader->rows.count;

	if (!reader->rows.error && (has_row ? count > image->series : count != image->series))
		reader->rows.error = error_corrupt("an image has the wrong number of series");
	*series = image->first_series + count - 1;
	return has_row && !reader->rows.error;
}

/* The payload has the count, the unit of weight, and three columns. */
static struct error *add_block(const struct db_source *source, struct cursor *c,
			       const uint32_t *places, struct db_sum *sums)
{
	uint32_t count = cursor_count(c);
	uint64_t unit = cursor_varint(c);
	struct cursor gaps = cursor_part(c, cursor_varint(c));
	struct cursor counts = cursor_part(c, cursor_varint(c));
	struct cursor weights = cursor_part(c, cursor_varint(c));

	for (uint64_t series = 0; count && !c->overrun; count--, series++) {
		series += cursor_varint(&gaps);
		uint64_t samples = cursor_varint(&counts);
		uint64_t rest = weights.len ? unzigzag(cursor_varint(&weights)) : 0;

		c->overrun = series >= source->series;
		if (c->overrun)
			break;
		struct db_sum *sum = &sums[places ? places[series] : series];

		sum->samples += samples;
		sum->weight += samples * unit + rest;
	}
	c->overrun = c->overrun || gaps.overrun || counts.overrun || weights.overrun;
	return cursor_check(c, "list of sums");
}

struct error *db_source_add_slice(const struct db_source *source, uint32_t slice,
				  const uint32_t *places, struct db_sum *sums)
{
	scoped(buf_release) struct buf bytes = { 0 };
	scoped(buf_release) struct buf scratch = { 0 };
	const struct db_summary_slice *at = &source->slices.at[slice];
	struct db_section where = { .offset = at->offset, .size = MIN(at->size, UINT32_MAX) };
	struct cursor c;

	if (!where.size)
		return NULL;
	return error_wrap(read_block(source, where, &bytes, &scratch, &c)
				  ?: add_block(source, &c, places, sums),
			  "%s", source->segment.name.text);
}
