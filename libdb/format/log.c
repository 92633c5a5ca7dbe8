#include "libdb/format/log.h"

#include "libbase/os/file.h"

#define MAGIC "\xe7\x9fsl"
#define MAGIC_SIZE 4

void db_batch_release(struct db_batch *batch)
{
	db_tables_release(&batch->tables);
	vec_release(&batch->rows);
	db_samples_release(&batch->samples);
}

static void encode_rows(struct db_batch *batch, struct buf *out)
{
	struct row_writer writer = { .out = out, .packing = BLOCK_PLAIN };
	size_t next = 0;

	db_rows_sort(batch->rows.at, batch->rows.len);
	batch->tables.sections.len = 0;
	for (uint32_t image = 0; image < batch->tables.images.len; image++) {
		size_t start = out->len;

		for (; next < batch->rows.len && batch->rows.at[next].image == image; next++)
			row_writer_add(&writer, &batch->rows.at[next]);
		row_writer_finish(&writer);
		vec_add(&batch->tables.sections, { .offset = start, .size = out->len - start });
	}
}

void db_log_record_encode(struct db_batch *batch, struct buf *out)
{
	scoped(buf_release) struct buf rows = { 0 };

	encode_rows(batch, &rows);
	buf_varint(out, rows.len);
	buf_put(out, rows.data, rows.len);
	size_t block = block_begin(out);

	db_tables_encode(&batch->tables, out);
	block_end(out, block);
	block = block_begin(out);
	db_frames_encode(&batch->tables, out);
	block_end(out, block);
}

size_t db_log_begin_record(uint64_t durable, struct buf *out)
{
	buf_put(out, MAGIC, MAGIC_SIZE);
	size_t record = block_begin(out);

	buf_varint(out, durable);
	return record;
}

void db_log_encode(struct db_batch *batch, uint64_t durable, struct buf *out)
{
	size_t record = db_log_begin_record(durable, out);

	if (batch)
		db_log_record_encode(batch, out);
	block_end(out, record);
}

struct hole {
	size_t start, end;
};

struct error *db_log_read(int fd, struct db_log *out)
{
	TRY(fd_read_all(fd, BLOCK_LIMIT, &out->bytes));
	db_log_parse(out);
	return NULL;
}

void db_log_parse(struct db_log *out)
{
	uint64_t durable = 0;
	size_t good_end = 0;
	scoped(vec_free) VEC(struct hole) holes = { 0 };

	for (size_t at = 0; at < out->bytes.len;) {
		const uint8_t *magic =
			memmem(out->bytes.data + at, out->bytes.len - at, MAGIC, MAGIC_SIZE);

		if (!magic)
			break;
		size_t start = (size_t)(magic - out->bytes.data);
		struct cursor c = cursor_of(&out->bytes);
		struct cursor body;

		c.at = at = start + MAGIC_SIZE;
		if (failed(block_get(&c, NULL, &body)))
			continue;
		if (start > good_end)
			vec_add(&holes, { good_end, start });
		good_end = at = c.at;
		uint64_t claimed = cursor_varint(&body);

		durable = MAX(durable, claimed);
		if (cursor_left(&body))
			vec_add(&out->records, body);
	}
	/* A power cut may leave holes between records that were never synced. */
	vec_each(hole, &holes) {
		if (hole->start < durable)
			out->damaged_bytes += hole->end - hole->start;
	}
}

void db_log_release(struct db_log *log)
{
	buf_release(&log->bytes);
	vec_release(&log->records);
}
