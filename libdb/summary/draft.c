#include "libdb/summary/draft.h"

#include <errno.h>

#include "libdb/format/position.h"
#include "libdb/merge/row_filter.h"

#define ROWS_PER_PAUSE 16384
#define MOST_PENDING 65536
#define MOST_CELLS ((size_t)1 << 26) /* of series and slices; writing and checking visit each */
/* What an entry takes in memory, with its index and its copy for sorting, and at least on disk. */
#define MEMORY_PER_SERIES 160
#define MEMORY_PER_FRAME 48
#define MEMORY_PER_SYMBOL 200
#define BYTES_PER_ENTRY 2
#define SUMS_PER_BYTE 2

/* Rows are summed here first, since those of one function fall into few series. */
struct pending {
	uint32_t series, slice;
	struct db_sum sum;
};

/* One source, and the draft's numbers for its entries. */
struct input {
	struct db_draft *draft;
	struct db_grain grain;
	const uint32_t *slices;
	struct db_source source;
	uint32_t *contexts, *images, *callers;
	uint32_t *series; /* only of a summary */
	SET(struct pending) pending;
	uint32_t *latest; /* by the draft's slice: where in `pending` its last row went */
	size_t rows;
};

/* Finds where the addresses of one image count, fastest in ascending order. */
struct folder {
	struct input *input;
	uint32_t image;
	const struct symtab *symbols;
	const struct symbol *last;
};

static void input_release(struct input *input)
{
	db_source_release(&input->source);
	free(input->contexts);
	free(input->images);
	free(input->callers);
	free(input->series);
	free(input->latest);
	set_release(&input->pending);
}

/* `more` is memory that is about to be taken. */
static struct error *check_limits(const struct db_draft *draft, uint64_t more)
{
	uint64_t frames = draft->tables.frames.len;
	uint64_t memory = more + draft->sum_bytes * 3 / 2 + draft->series.len * MEMORY_PER_SERIES +
			  frames * MEMORY_PER_FRAME + draft->symbols.len * MEMORY_PER_SYMBOL;
	uint64_t bytes =
		(draft->series.len + frames) * BYTES_PER_ENTRY + draft->sum_count / SUMS_PER_BYTE;

	if (memory > draft->max_memory || draft->series.len >= DB_MAX_SERIES)
		return error_os(ENOMEM, "cannot summarise");
	if (bytes > draft->max_bytes ||
	    (frames && draft->series.len * draft->slices.len > MOST_CELLS))
		return error_os(EFBIG, "cannot summarise");
	return db_draft_pause(draft);
}

static void add_sum(struct db_draft *draft, uint32_t series, uint32_t slice, struct db_sum sum)
{
	struct buf *sums = &draft->slices.at[slice].sums;

	draft->sum_bytes -= sums->len;
	buf_varint(sums, series);
	buf_varint(sums, sum.samples);
	buf_varint(sums, sum.weight);
	draft->sum_bytes += sums->len;
	draft->sum_count++;
	draft->series.at[series].samples += sum.samples;
	draft->series.at[series].weight += sum.weight;
}

static void flush_pending(struct input *input)
{
	vec_each(each, &input->pending)
		add_sum(input->draft, each->series, each->slice, each->sum);
	input->pending.len = 0;
	hash_index_clear(&input->pending.index);
}

static uint64_t fold(struct folder *folder, uint64_t address)
{
	struct db_draft *draft = folder->input->draft;
	enum db_code_detail detail = folder->input->grain.code;

	if (detail < DB_BY_FUNCTION)
		return DB_NO_ADDRESS;
	if (!folder->last || !symbol_covers(folder->last, address)) {
		const struct symbol *symbol = folder->last = symtab_find(folder->symbols, address);

		if (!symbol)
			return detail == DB_BY_ADDRESS ||
					       db_keeps_unnamed(
						       &draft->tables.images.at[folder->image])
				       ? address
				       : DB_NO_ADDRESS;
		struct db_draft_symbol key = { symbol->start, folder->image, symbol->size, 0 };
		struct db_draft_symbol *kept = set_entry(&draft->symbols, &key, size);

		if (!kept->name)
			kept->name =
				strpool_add(&draft->names, symtab_name(folder->symbols, symbol));
	}
	return detail == DB_BY_ADDRESS ? address : folder->last->start;
}

static void copy_tables(struct input *input)
{
	const struct db_tables *from = &input->source.segment.tables;
	struct db_tables *to = &input->draft->tables;
	bool has_code = input->grain.code > DB_BY_APP;

	input->images = ecalloc(from->images.len, sizeof(uint32_t));
	for (size_t i = 0; i < from->images.len; i++)
		input->images[i] = db_copy_image(
			to, from, has_code ? from->images.at[i] : (struct db_image){ 0 });
	input->contexts = ecalloc(from->contexts.len, sizeof(uint32_t));
	for (size_t i = 0; i < from->contexts.len; i++) {
		struct db_context context = from->contexts.at[i];

		context.pid = context.tid = context.cpu = 0;
		if (!has_code)
			context = db_context_of_app(&context);
		input->contexts[i] = db_copy_context(to, from, context);
	}
}

/* Changes the source's frames in place. */
static struct error *fold_frames(struct input *input, const struct row_filter *filter)
{
	struct db_segment *segment = &input->source.segment;
	struct db_tables *from = &segment->tables;
	scoped(free_pointer) struct db_position *sorted = db_frames_by_address(from);

	for (size_t at = 0; at < from->frames.len;) {
		uint32_t image = sorted[at].image;
		struct db_image_reader reader;

		TRY(db_segment_open_symbols(segment, image, &reader));
		struct folder folder = { input, input->images[image], reader.symbols, NULL };

		for (; at < from->frames.len && sorted[at].image == image; at++) {
			if (row_filter_keeps_frame(filter, sorted[at].index + 1))
				from->frames.at[sorted[at].index].address =
					fold(&folder, sorted[at].address);
		}
		TRY(db_segment_close_image(segment, image, &reader));
	}
	return db_draft_pause(input->draft);
}

static struct error *add_frames(struct input *input)
{
	struct db_draft *draft = input->draft;
	struct db_segment *segment = &input->source.segment;
	scoped(row_filter_release) struct row_filter filter = { 0 };

	TRY(check_limits(draft, (uint64_t)segment->tables.frame_count * DB_MEMORY_PER_FRAME));
	TRY(db_segment_load_frames(segment));
	TRY(row_filter_prepare(&filter, segment, NULL, draft->prunes_below));
	TRY(fold_frames(input, &filter));
	input->callers =
		row_filter_copy_frames(&filter, &draft->tables, &segment->tables, input->images);
	return check_limits(draft, 0);
}

static struct db_row key_of(const struct folder *folder, const struct db_row *row, uint64_t address)
{
	const struct input *input = folder->input;

	return (struct db_row){ .address = address,
				.image = folder->image,
				.context = input->contexts[row->context],
				.caller = input->callers ? input->callers[row->caller] : 0 };
}

static uint32_t series_of(struct db_draft *draft, const struct db_row *key)
{
	return set_find_or_add(&draft->series, key, offsetof(struct db_row, slice));
}

static struct error *count_row(struct input *input)
{
	if (++input->rows % ROWS_PER_PAUSE)
		return NULL;
	if (input->pending.len >= MOST_PENDING)
		flush_pending(input);
	return check_limits(input->draft, 0);
}

static struct db_sum *pending_sum(struct input *input, uint32_t series, uint32_t slice)
{
	uint32_t *at = &input->latest[slice];

	if (*at >= input->pending.len || input->pending.at[*at].series != series ||
	    input->pending.at[*at].slice != slice)
		*at = set_find_or_add(&input->pending,
				      (&(struct pending){ .series = series, .slice = slice }),
				      offsetof(struct pending, sum));
	return &input->pending.at[*at].sum;
}

static struct error *add_rows(struct folder *folder, struct db_image_reader *reader)
{
	struct input *input = folder->input;
	const struct db_row *row = &reader->rows.row;
	struct db_row last = { .context = UINT32_MAX };
	uint64_t address = 0; /* of the last row, before folding */
	uint32_t series = 0;

	while (row_reader_next(&reader->rows)) {
		uint32_t slice = input->slices[row->slice];

		if (slice == DB_UNUSED)
			continue;
		bool is_new = row->address != address || last.context == UINT32_MAX;
		struct db_row key =
			key_of(folder, row, is_new ? fold(folder, row->address) : last.address);

		if (key.address != last.address || key.context != last.context ||
		    key.caller != last.caller)
			series = series_of(input->draft, &key);
		address = row->address;
		last = key;
		struct db_sum *sum = pending_sum(input, series, slice);

		sum->samples += row->samples;
		sum->weight += row->weight;
		TRY(count_row(input));
	}
	return NULL;
}

static struct error *add_series(struct folder *folder, struct db_image_reader *reader)
{
	struct input *input = folder->input;

	for (uint32_t series; db_source_next_series(&input->source, reader, &series);) {
		const struct db_row *row = &reader->rows.row;
		struct db_row key = key_of(folder, row, fold(folder, row->address));

		input->series[series] = series_of(input->draft, &key);
		TRY(count_row(input));
	}
	return NULL;
}

static struct error *add_image(struct input *input, uint32_t image)
{
	const struct db_segment *segment = &input->source.segment;
	struct db_image_reader reader;

	TRY(db_segment_open_image(segment, image, input->grain.code >= DB_BY_FUNCTION, &reader));
	struct folder folder = { input, input->images[image], reader.symbols, NULL };
	struct error *err = (input->series ? add_series : add_rows)(&folder, &reader);
	struct error *cut_short = db_segment_close_image(segment, image, &reader);

	if (err)
		error_free(cut_short);
	return err ?: cut_short;
}

/* Sums each run of a summary's slices that go into one slice of the draft. */
static struct error *add_slices(struct input *input)
{
	struct db_draft *draft = input->draft;
	scoped(free_pointer) struct db_sum *sums = ecalloc(draft->series.len, sizeof(*sums));
	size_t count = input->source.slices.len;

	for (uint32_t at = 0; at < count; at++) {
		uint32_t slice = input->slices[at];

		if (slice == DB_UNUSED)
			continue;
		TRY(db_source_add_slice(&input->source, at, input->series, sums));
		if (at + 1 < count && input->slices[at + 1] == slice)
			continue;
		for (uint32_t series = 0; series < draft->series.len; series++) {
			if (sums[series].samples)
				add_sum(draft, series, slice, sums[series]);
			sums[series] = (struct db_sum){ 0 };
		}
		TRY(check_limits(draft, 0));
	}
	return NULL;
}

static struct error *add_part(struct db_draft *draft, const struct db_part *part)
{
	scoped(input_release) struct input input = { .draft = draft,
						     .grain = db_summary_shapes[draft->kind].grain,
						     .slices = part->steps.at,
						     .source = DB_SOURCE_NONE };

	TRY(db_part_open(draft->db, part, &input.source));
	copy_tables(&input);
	if (input.grain.has_callers)
		TRY(add_frames(&input));
	if (db_source_is_summary(&input.source))
		input.series = ecalloc(input.source.series, sizeof(*input.series));
	else
		input.latest = ecalloc(draft->slices.len, sizeof(*input.latest));
	for (uint32_t image = 0; image < input.source.segment.tables.images.len; image++)
		TRY(add_image(&input, image));
	flush_pending(&input);
	return input.series ? add_slices(&input) : check_limits(draft, 0);
}

struct error *db_draft_fill(struct db_draft *draft)
{
	vec_each(part, &draft->parts)
		TRY(add_part(draft, part));
	return NULL;
}

void db_draft_release(struct db_draft *draft)
{
	db_tables_release(&draft->tables);
	vec_each(slice, &draft->slices)
		buf_release(&slice->sums);
	vec_release(&draft->slices);
	set_release(&draft->series);
	set_release(&draft->symbols);
	strpool_release(&draft->names);
	db_parts_release(&draft->parts);
}
