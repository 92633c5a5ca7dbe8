#include "libdb/read/totals.h"

static uint32_t context_of(struct db_tables *to, const struct db_tables *from, uint32_t number)
{
	return db_copy_context(to, from, db_context_of_app(&from->contexts.at[number]));
}

struct error *db_totals_add(struct db_batch *totals, const struct db_segment *segment)
{
	const struct db_tables *from = &segment->tables;
	struct db_tables *to = &totals->tables;
	scoped(free_pointer) uint32_t *contexts = ecalloc(from->contexts.len, sizeof(*contexts));
	uint32_t first_slice = (uint32_t)to->slices.len;
	SET(struct db_row) sums = { 0 };
	struct error *err = NULL;

	set_intern(&to->images, &(struct db_image){ .kind = DB_IMAGE_UNKNOWN });
	for (uint32_t i = 0; i < from->slices.len; i++)
		db_copy_slice(to, from, i, false);
	for (uint32_t i = 0; i < from->contexts.len; i++)
		contexts[i] = context_of(to, from, i);
	for (uint32_t image = 0; image < from->images.len && !err; image++) {
		struct db_image_reader reader;

		if ((err = db_segment_open_image(segment, image, false, &reader)))
			break;
		while (row_reader_next(&reader.rows)) {
			const struct db_row *row = &reader.rows.row;
			struct db_row key = { .address = DB_NO_ADDRESS,
					      .context = contexts[row->context],
					      .slice = first_slice + row->slice };
			struct db_row *sum = set_entry(&sums, &key, samples);

			sum->samples += row->samples;
			sum->weight += row->weight;
		}
		err = db_segment_close_image(segment, image, &reader);
	}
	vec_each(sum, &sums)
		vec_add(&totals->rows, *sum);
	set_release(&sums);
	return err;
}

void db_totals_encode(struct db_batch *totals, struct buf *out)
{
	scoped(buf_release) struct buf record = { 0 };
	scoped(free_pointer) struct db_row *scratch = ecalloc(totals->rows.len, sizeof(*scratch));

	db_rows_order(totals->rows.at, totals->rows.len, scratch);
	db_log_record_encode(totals, &record);
	block_put(out, &record, BLOCK_TEXT);
}

struct error *db_segment_open_totals(int dir, uint64_t number, struct db_segment *out)
{
	return db_segment_open_file(dir, number, DB_TOTALS, out);
}

struct error *db_segment_open_finest(int dir, const struct db_epoch *epoch, struct db_segment *out)
{
	if (epoch->level != DB_LEVEL_SEALED) {
		if (!failed(db_segment_open_totals(dir, epoch->number, out)))
			return NULL;
		db_segment_release(out);
	}
	return db_segment_open_epoch(dir, epoch->number, out);
}
