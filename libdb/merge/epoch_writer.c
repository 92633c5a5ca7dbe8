#include "libdb/merge/epoch_writer.h"

#include <ctype.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/read/segment.h"

#define LONGEST_BASE_NAME 100
#define NO_ID "00000000000000000000000000000000"

static struct error *write_file(struct epoch_writer *writer, const char *name,
				const struct buf *bytes)
{
	writer->bytes += bytes->len;
	return db_quota_create(writer->quota, writer->dir, name, bytes);
}

static struct error *write_pending(struct epoch_writer *writer, struct pending_file *file)
{
	if (file->bytes.len)
		TRY(write_file(writer, db_text(writer->tables, file->name), &file->bytes));
	file->bytes.len = 0;
	return NULL;
}

/* Names a file BASENAME-ID.samples, with a base name that is safe in any shell or file system. */
static uint32_t name_file(struct db_tables *tables, const struct db_image *image)
{
	scoped(buf_release) struct buf name = { 0 };
	const char *base = path_base(db_text(tables, image->path));

	for (; *base && name.len < LONGEST_BASE_NAME; base++) {
		bool plain = isalnum((unsigned char)*base) || (name.len && strchr("._+-", *base));

		if (*base != '[' && *base != ']')
			buf_byte(&name, plain ? (uint8_t)*base : '_');
	}
	buf_printf(&name, "%s-%s.samples", name.len ? "" : "_", db_text(tables, image->id));
	return strpool_add(&tables->strings, buf_text(&name));
}

struct error *epoch_writer_add(struct epoch_writer *writer, uint32_t image, bool shared,
			       const struct symtab *symbols, const struct buf *rows)
{
	scoped(buf_release) struct buf encoded = { 0 };
	struct db_tables *tables = writer->tables;
	uint32_t id = tables->images.at[image].id;
	struct pending_file *file = shared || !id ? &writer->shared : &writer->own;

	if (file == &writer->shared) {
		file->name = strpool_add(&tables->strings, "other-" NO_ID ".samples");
	} else if (id != writer->own_id) {
		TRY(write_pending(writer, file));
		writer->own_id = id;
		file->name = name_file(tables, &tables->images.at[image]);
	}
	size_t start = file->bytes.len;

	symtab_encode(symbols, &encoded);
	block_put(&file->bytes, &encoded, BLOCK_TEXT);
	buf_put(&file->bytes, rows->data, rows->len);
	while (tables->sections.len < tables->images.len)
		vec_add(&tables->sections, { 0 });
	tables->sections.at[image] =
		(struct db_section){ file->name, start, file->bytes.len - start };
	return NULL;
}

static struct error *write_table(struct epoch_writer *writer, const char *name,
				 void (*encode)(const struct db_tables *, struct buf *))
{
	scoped(buf_release) struct buf payload = { 0 };
	scoped(buf_release) struct buf file = { 0 };

	encode(writer->tables, &payload);
	block_put(&file, &payload, BLOCK_TEXT);
	return write_file(writer, name, &file);
}

void db_epoch_describe(const struct db_tables *tables, struct db_epoch *out)
{
	out->start = INT64_MAX;
	out->first_slice = UINT64_MAX;
	out->end = 0;
	out->last_slice = 0;
	out->level = tables->level;
	out->samples = out->marks = 0;
	vec_each(slice, &tables->slices) {
		out->run = tables->setups.at[slice->setup].run;
		out->start = MIN(out->start, slice->start);
		out->end = MAX(out->end, slice->end);
		out->first_slice = MIN(out->first_slice, slice->first);
		out->last_slice = MAX(out->last_slice, slice->last);
		out->marks += slice->mark != 0;
	}
	vec_each(stats, &tables->event_stats)
		out->samples += db_counted_samples(tables, stats);
}

struct error *epoch_writer_finish(struct epoch_writer *writer, struct db_epoch *out)
{
	TRY(write_pending(writer, &writer->own));
	TRY(write_pending(writer, &writer->shared));
	if (writer->tables->frames.len)
		TRY(write_table(writer, DB_STACKS, db_frames_encode));
	TRY(write_table(writer, DB_INDEX, db_tables_encode));
	db_epoch_describe(writer->tables, out);
	out->bytes = writer->bytes;
	return NULL;
}

void epoch_writer_release(struct epoch_writer *writer)
{
	buf_release(&writer->own.bytes);
	buf_release(&writer->shared.bytes);
}
