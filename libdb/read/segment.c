#include "libdb/read/segment.h"

#include "libbase/os/file.h"
#include "libdb/format/reweigh.h"

typedef struct error *table_decoder(struct db_tables *tables, struct cursor *c);

static struct error *decode_index(struct db_tables *tables, struct cursor *c)
{
	TRY(db_tables_decode(tables, c));
	db_reweigh_stats(tables);
	return NULL;
}

static struct error *decode_block(struct db_segment *segment, struct cursor *c,
				  table_decoder *decode)
{
	scoped(buf_release) struct buf scratch = { 0 };
	struct cursor payload;

	TRY(block_get(c, &scratch, &payload));
	return decode(&segment->tables, &payload);
}

#define WHOLE_FILE ((struct db_section){ .size = UINT64_MAX })

static struct error *read_part(int fd, struct db_section part, struct buf *out)
{
	struct stat st;

	if (fd < 0 || fstat(fd, &st) != 0)
		return error_os(errno, "cannot open");
	if (part.size == UINT64_MAX)
		part.size = (uint64_t)st.st_size;
	if (part.offset > (uint64_t)st.st_size || part.size > (uint64_t)st.st_size - part.offset)
		return error_corrupt("ends early, at byte %jd", (intmax_t)st.st_size);
	if (part.size > 4 * (uint64_t)BLOCK_LIMIT)
		return error_corrupt("is too large");
	return fd_read_at(fd, part.offset, part.size, out);
}

static struct error *read_file(int dir, const char *name, struct db_section part, struct buf *out)
{
	scoped(fd_close) int fd = openat(dir, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	return read_part(fd, part, out);
}

struct error *db_segment_read(const struct db_segment *segment, struct db_section part,
			      struct buf *out)
{
	if (segment->is_one_file)
		return read_part(segment->dir, part, out);
	return read_file(segment->dir, db_text(&segment->tables, part.file), part, out);
}

static struct error *decode_file(struct db_segment *segment, const char *name,
				 table_decoder *decode)
{
	scoped(buf_release) struct buf bytes = { 0 };
	struct error *err = segment->is_one_file
				    ? read_part(segment->dir, segment->frames, &bytes)
				    : read_file(segment->dir, name, WHOLE_FILE, &bytes);
	struct cursor c = cursor_of(&bytes);

	return error_wrap(err ? err : decode_block(segment, &c, decode), "%s/%s",
			  segment->name.text, name);
}

struct error *db_segment_open_epoch(int dir, uint64_t number, struct db_segment *out)
{
	*out = (struct db_segment){ .name = db_epoch_path(number), .dir = dir };
	return decode_file(out, DB_INDEX, decode_index);
}

static struct error *decode_record(struct db_segment *segment, struct cursor record)
{
	segment->rows = cursor_part(&record, cursor_varint(&record));
	TRY(decode_block(segment, &record, decode_index));
	segment->stacks = record;
	return NULL;
}

struct error *db_segment_open_record(struct cursor record, uint64_t log,
				     struct db_symbol_cache *cache, struct db_segment *out)
{
	*out = (struct db_segment){ .name = db_log_path(log), .dir = -1, .cache = cache };
	return error_wrap(decode_record(out, record), "%s", out->name.text);
}

static struct error *read_record(int dir, const char *name, struct db_segment *out)
{
	scoped(buf_release) struct buf file = { 0 };
	struct cursor record;

	TRY(read_file(dir, name, WHOLE_FILE, &file));
	struct cursor c = cursor_of(&file);

	TRY(block_get(&c, &out->owned, &record));
	if (record.data != out->owned.data)
		buf_put(&out->owned, record.data, record.len);
	record = cursor_of(&out->owned);
	return decode_record(out, record);
}

struct error *db_segment_open_file(int dir, uint64_t number, const char *name,
				   struct db_segment *out)
{
	*out = (struct db_segment){ .name = db_epoch_path(number), .dir = -1 };
	return error_wrap(read_record(dir, name, out), "%s/%s", out->name.text, name);
}

struct error *db_segment_load_frames(struct db_segment *segment)
{
	struct cursor stacks = segment->stacks;

	if (segment->tables.frames.len == segment->tables.frame_count)
		return NULL;
	if (segment->dir >= 0)
		return decode_file(segment, DB_STACKS, db_frames_decode);
	return error_wrap(decode_block(segment, &stacks, db_frames_decode), "%s",
			  segment->name.text);
}

/* Takes the block of symbols with which a section begins. */
static struct error *take_symbols(struct db_image_reader *reader, bool decodes)
{
	scoped(buf_release) struct buf scratch = { 0 };
	struct cursor symbols;

	TRY(block_get(&reader->rows.blocks, decodes ? &scratch : NULL, &symbols));
	if (!decodes)
		return NULL;
	reader->symbols = &reader->own_symbols;
	return symtab_decode(&reader->own_symbols, &symbols);
}

static struct error *open_sample_file(const struct db_segment *segment,
				      const struct db_section *section, bool with_symbols,
				      struct db_image_reader *out)
{
	struct cursor block;

	TRY(db_segment_read(segment, *section, &out->bytes));
	out->rows.blocks = cursor_of(&out->bytes);
	for (struct cursor all = out->rows.blocks; cursor_left(&all);)
		TRY(block_get(&all, NULL, &block));
	return take_symbols(out, with_symbols);
}

struct error *db_segment_open_image(const struct db_segment *segment, uint32_t image,
				    bool with_symbols, struct db_image_reader *out)
{
	const struct db_tables *tables = &segment->tables;
	const struct db_section *section = &tables->sections.at[image];

	*out = (struct db_image_reader){ .rows = { .tables = tables, .row.image = image } };
	if (segment->dir >= 0) {
		out->rows.error = open_sample_file(segment, section, with_symbols, out);
	} else {
		struct cursor rows = segment->rows;

		cursor_take(&rows, section->offset);
		out->rows.blocks = cursor_part(&rows, section->size);
		out->rows.error = cursor_check(&rows, "log record");
		if (with_symbols)
			out->symbols = db_symbol_cache_get(
				segment->cache, db_text(tables, tables->images.at[image].id));
	}
	return out->rows.error ? db_segment_close_image(segment, image, out) : NULL;
}

static struct error *read_symbols(const struct db_segment *segment, struct db_section section,
				  struct db_image_reader *out)
{
	struct db_section header = { section.file, section.offset, BLOCK_HEADER_SIZE };

	TRY(db_segment_read(segment, header, &out->bytes));
	struct cursor sizes = cursor_of(&out->bytes);
	uint64_t size = (uint64_t)cursor_le32(&sizes) + BLOCK_HEADER_SIZE;

	section.size = MIN(section.size, size);
	out->bytes.len = 0;
	TRY(db_segment_read(segment, section, &out->bytes));
	out->rows.blocks = cursor_of(&out->bytes);
	return take_symbols(out, true);
}

struct error *db_segment_open_symbols(const struct db_segment *segment, uint32_t image,
				      struct db_image_reader *out)
{
	if (segment->dir < 0)
		return db_segment_open_image(segment, image, true, out);
	*out = (struct db_image_reader){ 0 };
	out->rows.error = read_symbols(segment, segment->tables.sections.at[image], out);
	return out->rows.error ? db_segment_close_image(segment, image, out) : NULL;
}

struct error *db_segment_close_image(const struct db_segment *segment, uint32_t image,
				     struct db_image_reader *reader)
{
	const char *file = db_text(&segment->tables, segment->tables.sections.at[image].file);
	struct error *err = TAKE(reader->rows.error);

	row_reader_release(&reader->rows);
	buf_release(&reader->bytes);
	symtab_release(&reader->own_symbols);
	return error_wrap(err, "%s%s%s", segment->name.text, *file ? "/" : "", file);
}

void db_segment_release(struct db_segment *segment)
{
	db_tables_release(&segment->tables);
	buf_release(&segment->owned);
}

void db_segments_release(struct db_segments *segments)
{
	vec_each(segment, segments)
		db_segment_release(segment);
	vec_release(segments);
}
