#include "libdb/format/rows.h"

#include "libdb/format/position.h"
#include "libdb/format/reweigh.h"

#define ROWS_PER_BLOCK 32768

enum {
	ADDRESS,
	SLICE,
	CONTEXT,
	CALLER,
	SAMPLES,
	WEIGHT
};

static void flush_block(struct row_writer *writer)
{
	scoped(buf_release) struct buf payload = { 0 };

	buf_varint(&payload, writer->count);
	buf_varint(&payload, writer->unit);
	for (size_t i = 0; i < ROW_COLUMNS; i++) {
		size_t len = writer->any_bits[i] ? writer->columns[i].len : 0;

		buf_varint(&payload, len);
		buf_put(&payload, writer->columns[i].data, len);
		writer->columns[i].len = 0;
		writer->any_bits[i] = 0;
	}
	block_put(writer->out, &payload, writer->packing);
	writer->count = 0;
}

static inline void put(struct row_writer *writer, size_t column, uint64_t value)
{
	writer->any_bits[column] |= value;
	buf_varint(&writer->columns[column], value);
}

void row_writer_add(struct row_writer *writer, const struct db_row *row)
{
	struct db_row *last = &writer->last;

	if (!writer->count) {
		*last = (struct db_row){ 0 };
		writer->unit = row->weight / MAX(row->samples, 1);
	}
	if (row->address != last->address)
		last->slice = last->context = last->caller = 0;
	put(writer, ADDRESS, row->address - last->address);
	put(writer, SLICE, zigzag((uint64_t)row->slice - last->slice));
	put(writer, CONTEXT, zigzag((uint64_t)row->context - last->context));
	put(writer, CALLER, zigzag((uint64_t)row->caller - last->caller));
	put(writer, SAMPLES, row->samples - 1);
	put(writer, WEIGHT, zigzag(row->weight - row->samples * writer->unit));
	*last = *row;
	if (++writer->count == ROWS_PER_BLOCK)
		flush_block(writer);
}

void row_writer_finish(struct row_writer *writer)
{
	if (writer->count)
		flush_block(writer);
	for (size_t i = 0; i < ROW_COLUMNS; i++)
		buf_release(&writer->columns[i]);
}

static struct error *open_block(struct row_reader *reader)
{
	struct cursor payload;

	TRY(block_get(&reader->blocks, &reader->scratch, &payload));
	reader->left = cursor_index(&payload, ROWS_PER_BLOCK + 1);
	reader->unit = cursor_varint(&payload);
	reader->at_block_start = true;
	for (size_t i = 0; i < ROW_COLUMNS; i++)
		reader->columns[i] = cursor_part(&payload, cursor_varint(&payload));
	return cursor_check(&payload, "block of rows");
}

static inline uint64_t get(struct row_reader *reader, size_t column, bool *bad)
{
	struct cursor *c = &reader->columns[column];

	if (!c->len)
		return 0;
	if (c->at < c->len && c->data[c->at] < 0x80)
		return c->data[c->at++];
	uint64_t value = cursor_varint(c);

	*bad |= c->overrun;
	return value;
}

bool row_reader_next(struct row_reader *reader)
{
	struct db_row *row = &reader->row;
	const struct db_tables *tables = reader->tables;
	bool bad = false;

	while (!reader->left && !reader->error) {
		if (!cursor_left(&reader->blocks))
			return false;
		reader->error = open_block(reader);
	}
	if (reader->error)
		return false;
	uint64_t address = get(reader, ADDRESS, &bad) + (reader->at_block_start ? 0 : row->address);

	bad |= address < row->address;
	if (reader->at_block_start || address != row->address)
		row->slice = row->context = row->caller = 0;
	row->address = address;
	row->slice += (uint32_t)unzigzag(get(reader, SLICE, &bad));
	row->context += (uint32_t)unzigzag(get(reader, CONTEXT, &bad));
	row->caller += (uint32_t)unzigzag(get(reader, CALLER, &bad));
	row->samples = get(reader, SAMPLES, &bad) + 1;
	row->weight = unzigzag(get(reader, WEIGHT, &bad)) + row->samples * reader->unit;
	reader->at_block_start = false;
	reader->left--;
	reader->count++;
	if (bad || row->slice >= tables->slices.len || row->context >= tables->contexts.len ||
	    row->caller > tables->frame_count)
		reader->error = error_corrupt("malformed row before byte %zu", reader->blocks.at);
	else if (tables->corrections.len)
		row->weight = db_true_period(tables, row->slice, row->context) * row->samples
				      ?: row->weight;
	return !reader->error;
}

void row_reader_skip(struct row_reader *reader, uint64_t address)
{
	uint32_t rows = reader->left; /* before the block that is looked at */

	for (struct cursor ahead = reader->blocks; cursor_left(&ahead);) {
		struct cursor block = ahead;
		uint8_t room[40];
		struct cursor start = block_peek(&ahead, room, sizeof(room));
		uint32_t count = cursor_index(&start, ROWS_PER_BLOCK + 1);

		cursor_varint(&start);
		uint64_t first = cursor_varint(&start) ? cursor_varint(&start) : 0;

		if (start.overrun || first >= address)
			return;
		reader->count += rows;
		reader->left = 0;
		reader->blocks = block;
		rows = count;
	}
}

void row_reader_release(struct row_reader *reader)
{
	error_free(TAKE(reader->error));
	buf_release(&reader->scratch);
}

void db_rows_sort(struct db_row *rows, size_t count)
{
	sort_by_image(rows, count, sizeof(*rows));
}

static inline bool comes_before(const struct db_row *a, const struct db_row *b)
{
	if (a->context != b->context)
		return a->context < b->context;
	return a->caller != b->caller ? a->caller < b->caller : a->slice < b->slice;
}

static size_t end_of_run(const struct db_row *rows, size_t at, size_t count)
{
	if (at == count)
		return at;
	while (++at < count && !comes_before(&rows[at], &rows[at - 1]))
		continue;
	return at;
}

/* A merge sort that starts from the runs that are in order, as those of each input mostly are. */
void db_rows_order(struct db_row *rows, size_t count, struct db_row *scratch)
{
	struct db_row *from = rows;
	struct db_row *to = scratch;

	for (size_t middle; (middle = end_of_run(from, 0, count)) < count;) {
		for (size_t out = 0; out < count; middle = end_of_run(from, out, count)) {
			size_t end = end_of_run(from, middle, count);

			for (size_t left = out, right = middle; out < end; out++) {
				bool takes_right =
					left == middle ||
					(right < end && comes_before(&from[right], &from[left]));

				to[out] = from[takes_right ? right++ : left++];
			}
		}
		struct db_row *sorted = to;

		to = from;
		from = sorted;
	}
	if (from != rows)
		memcpy(rows, from, count * sizeof(*rows));
}
