/* Writes a draft as the bytes that source.c reads. See draft.h and doc/format.md. */
#include "libbase/symtab.h"
#include "libdb/format/position.h"
#include "libdb/summary/draft.h"

struct encoder {
	struct db_draft *draft;
	struct buf *file;
	uint32_t *numbers; /* of the draft's series, in the file */
	struct db_source written;
};

static void encoder_release(struct encoder *e)
{
	free(e->numbers);
	db_source_release(&e->written);
}

/* Orders the series as rows. Each one's `slice` then says where it was. */
static void sort_series(struct db_draft *draft)
{
	struct db_row *rows = draft->series.at;
	size_t count = draft->series.len;
	scoped(vec_free) VEC(struct db_row) scratch = { 0 };

	hash_index_release(&draft->series.index);
	for (uint32_t i = 0; i < count; i++)
		rows[i].slice = i;
	db_rows_sort(rows, count);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && rows[end].address == rows[first].address &&
		       rows[end].image == rows[first].image)
			end++;
		vec_reserve(&scratch, end - first);
		db_rows_order(rows + first, end - first, scratch.at);
	}
}

static void put_symbols(const struct encoder *e, uint32_t image, size_t *next)
{
	const struct db_draft *draft = e->draft;
	scoped(symtab_release) struct symtab symbols = { 0 };
	scoped(buf_release) struct buf payload = { 0 };

	for (; *next < draft->symbols.len && draft->symbols.at[*next].image == image; ++*next) {
		const struct db_draft_symbol *symbol = &draft->symbols.at[*next];

		symtab_add(&symbols, symbol->start, symbol->size,
			   strpool_get(&draft->names, symbol->name));
	}
	symtab_encode(&symbols, &payload);
	block_put(e->file, &payload, BLOCK_TEXT);
}

static void put_series(struct encoder *e, uint32_t image, size_t *next)
{
	const struct db_draft *draft = e->draft;
	struct row_writer writer = { .out = e->file, .packing = BLOCK_NUMBERS };
	uint32_t first = e->written.series;

	for (; *next < draft->series.len && draft->series.at[*next].image == image; ++*next) {
		struct db_row row = draft->series.at[*next];

		if (!row.samples) /* it is only in slices of a source that were not used */
			continue;
		e->numbers[row.slice] = e->written.series++;
		row.slice = 0;
		row_writer_add(&writer, &row);
	}
	row_writer_finish(&writer);
	vec_add(&e->written.images, { first, e->written.series - first });
}

static struct error *put_images(struct encoder *e)
{
	struct db_draft *draft = e->draft;
	size_t symbol = 0;
	size_t series = 0;

	sort_series(draft);
	sort_by_image(draft->symbols.at, draft->symbols.len, sizeof(*draft->symbols.at));
	e->numbers = ecalloc(draft->series.len, sizeof(*e->numbers));
	for (uint32_t image = 0; image < draft->tables.images.len; image++) {
		size_t start = e->file->len;

		put_symbols(e, image, &symbol);
		put_series(e, image, &series);
		vec_add(&draft->tables.sections, { .offset = start, .size = e->file->len - start });
		TRY(db_draft_pause(draft));
	}
	set_release(&draft->series);
	return NULL;
}

/* Writes the sums that are not zero, and clears them. */
static void put_sums(struct encoder *e, struct db_sum *sums)
{
	struct buf columns[3] = { 0 };
	scoped(buf_release) struct buf payload = { 0 };
	uint64_t count = 0;
	uint64_t unit = 0;
	uint64_t any_rest = 0;

	for (uint32_t series = 0, next = 0; series < e->written.series; series++) {
		struct db_sum sum = sums[series];

		if (!sum.samples)
			continue;
		unit = count++ ? unit : sum.weight / sum.samples;
		any_rest |= sum.weight - sum.samples * unit;
		buf_varint(&columns[0], series - next);
		buf_varint(&columns[1], sum.samples);
		buf_varint(&columns[2], zigzag(sum.weight - sum.samples * unit));
		sums[series] = (struct db_sum){ 0 };
		next = series + 1;
	}
	columns[2].len = any_rest ? columns[2].len : 0;
	buf_varint(&payload, count);
	buf_varint(&payload, unit);
	for (size_t i = 0; i < ARRAY_LEN(columns); i++) {
		buf_varint(&payload, columns[i].len);
		buf_put(&payload, columns[i].data, columns[i].len);
		buf_release(&columns[i]);
	}
	if (count)
		block_put(e->file, &payload, BLOCK_NUMBERS);
}

static struct error *put_slices(struct encoder *e)
{
	scoped(free_pointer) struct db_sum *sums = ecalloc(e->written.series, sizeof(*sums));

	vec_each(slice, &e->draft->slices) {
		size_t start = e->file->len;

		for (struct cursor c = cursor_of(&slice->sums); cursor_left(&c);) {
			struct db_sum *sum = &sums[e->numbers[cursor_varint(&c)]];

			sum->samples += cursor_varint(&c);
			sum->weight += cursor_varint(&c);
		}
		buf_release(&slice->sums);
		put_sums(e, sums);
		vec_add(&e->written.slices, { slice->span, start, e->file->len - start });
		TRY(db_draft_pause(e->draft));
	}
	return NULL;
}

struct error *db_draft_encode(struct db_draft *draft, struct buf *file, struct db_section *index)
{
	scoped(encoder_release) struct encoder e = { draft, file, .written = DB_SOURCE_NONE };
	scoped(buf_release) struct buf payload = { 0 };
	size_t start = file->len;

	hash_index_release(&draft->tables.frames.index);
	TRY(put_images(&e));
	TRY(put_slices(&e));
	size_t frames = file->len;

	db_frames_encode(&draft->tables, &payload);
	block_put(file, &payload, BLOCK_TEXT);
	payload.len = 0;
	db_tables_encode(&draft->tables, &payload);
	e.written.bytes = file->len - start;
	e.written.rarity = draft->rarity;
	e.written.segment.frames = (struct db_section){ 0, frames, file->len - frames };
	db_summary_put_index(&e.written, &payload, file, index);
	return NULL;
}
