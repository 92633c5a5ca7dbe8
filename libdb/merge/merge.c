#include "libdb/merge/merge.h"

#include "libbase/os/file.h"
#include "libdb/format/position.h"
#include "libdb/merge/epoch_writer.h"

#define ROWS_PER_PAUSE 16384

/* A segment, and the new numbers of its entries. */
struct input {
	struct db_segment *segment;
	struct row_filter row_filter;
	uint32_t *slices, *contexts, *images, *callers;
};

/* One image of one input. */
struct source {
	const struct input *input;
	uint32_t image;
	uint32_t new_image;
	uint32_t id;
	bool shared; /* always for a language, which has an image for each source file */
	struct db_image_reader *reader;
};

struct found_symbol {
	struct symbol range;
	const char *name;
};

struct merger {
	const struct db_plan *plan;
	struct db_tables tables;
	struct epoch_writer writer;
	VEC(struct input) inputs;
	VEC(struct source) sources;
	size_t rows; /* read so far */
	bool is_cancelled;

	/* State for the image that is being merged. */
	VEC(struct source *) heap; /* by the address of the next row */
	VEC(struct db_row) group;  /* the rows of one address */
	VEC(struct db_row) scratch;
	VEC(struct found_symbol) symbols;
};

static void merger_release(struct merger *c)
{
	vec_each(input, &c->inputs) {
		free(input->slices);
		free(input->contexts);
		free(input->images);
		free(input->callers);
		row_filter_release(&input->row_filter);
	}
	db_tables_release(&c->tables);
	epoch_writer_release(&c->writer);
	vec_release(&c->inputs);
	vec_release(&c->sources);
	vec_release(&c->heap);
	vec_release(&c->group);
	vec_release(&c->scratch);
	vec_release(&c->symbols);
}

static bool is_fine(const struct db_plan *plan, const struct db_slice *slice)
{
	return slice->start >= plan->fine_since && slice->start < plan->fine_until;
}

/* Slices are never merged across a mark, a gap, a reboot or a step of the clock. */
static bool may_merge(struct merger *c, const struct db_tables *from, const struct db_slice *next)
{
	const struct db_plan *plan = c->plan;

	if (!plan->slice_width || !c->tables.slices.len)
		return false;
	const struct db_slice *last = &c->tables.slices.at[c->tables.slices.len - 1];

	return !last->mark && last->end == next->start && !is_fine(plan, last) &&
	       !is_fine(plan, next) &&
	       last->start / plan->slice_width == next->start / plan->slice_width &&
	       last->setup == db_copy_setup(&c->tables, from, from->setups.at[next->setup]);
}

static struct error *add_input(struct merger *c, struct input *input)
{
	const struct db_tables *from = &input->segment->tables;
	const struct row_filter *row_filter = &input->row_filter;
	struct db_tables *to = &c->tables;
	struct error *err = db_segment_load_frames(input->segment);

	if (!c->plan->salvage)
		TRY(err);
	error_free(err); /* its rows then have no callers */
	TRY(row_filter_prepare(&input->row_filter, input->segment, c->plan->filter,
			       c->plan->rarity));
	input->slices = ecalloc(from->slices.len, sizeof(uint32_t));
	for (uint32_t i = 0; i < from->slices.len; i++) {
		if (row_filter_has(row_filter->slices, i))
			input->slices[i] =
				db_copy_slice(to, from, i, may_merge(c, from, &from->slices.at[i]));
	}
	input->contexts = ecalloc(from->contexts.len, sizeof(uint32_t));
	for (size_t i = 0; i < from->contexts.len; i++) {
		struct db_context context = from->contexts.at[i];

		if (c->plan->level != DB_LEVEL_SEALED)
			context.pid = context.tid = 0;
		if (row_filter_has(row_filter->contexts, i))
			input->contexts[i] = db_copy_context(to, from, context);
	}
	input->images = ecalloc(from->images.len, sizeof(uint32_t));
	for (uint32_t i = 0; i < from->images.len; i++) {
		if (!row_filter_has(row_filter->images, i))
			continue;
		uint32_t image = input->images[i] = db_copy_image(to, from, from->images.at[i]);

		vec_add(&c->sources, { .input = input,
				       .image = i,
				       .new_image = image,
				       .id = to->images.at[image].id,
				       .shared = to->images.at[image].kind == DB_IMAGE_LANGUAGE });
	}
	input->callers = row_filter_copy_frames(&input->row_filter, to, &input->segment->tables,
						input->images);
	return NULL;
}

static int by_content(const void *left, const void *right)
{
	const struct source *a = left;
	const struct source *b = right;

	if (a->id != b->id)
		return COMPARE(a->id, b->id);
	return a->new_image != b->new_image ? COMPARE(a->new_image, b->new_image)
					    : COMPARE(a->input, b->input);
}

static int descending(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

static void choose_shared(struct merger *c)
{
	size_t ids = strpool_size(&c->tables.strings);
	scoped(free_pointer) uint64_t *sizes = ecalloc(ids, sizeof(*sizes));
	scoped(free_pointer) uint64_t *ranked = ecalloc(ids, sizeof(*ranked));

	/* Each sample file takes a disk block, however few rows it has. */
	size_t max = MIN(db_quota_share(c->plan->quota, DB_SHARE_SAMPLE_FILES) / db_disk_size(1),
			 DB_MAX_SAMPLE_FILES);

	if (ids <= max)
		return;
	vec_each(source, &c->sources) {
		if (!source->shared)
			sizes[source->id] +=
				source->input->segment->tables.sections.at[source->image].size + 1;
	}
	memcpy(ranked, sizes, ids * sizeof(*sizes));
	qsort(ranked, ids, sizeof(*ranked), descending);
	vec_each(source, &c->sources)
		source->shared |= sizes[source->id] <= ranked[max];
}

/* Earlier inputs first, so that the rows of an address arrive in few runs. */
static bool comes_before(const struct source *a, const struct source *b)
{
	uint64_t first = a->reader->rows.row.address;
	uint64_t second = b->reader->rows.row.address;

	return first != second ? first < second : a < b;
}

static void sift_down(struct merger *c, size_t at)
{
	struct source **heap = c->heap.at;
	struct source *moving = heap[at];

	for (size_t child; (child = 2 * at + 1) < c->heap.len; at = child) {
		if (child + 1 < c->heap.len && comes_before(heap[child + 1], heap[child]))
			child++;
		if (!comes_before(heap[child], moving))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moving;
}

static void note_symbol(struct merger *c, const struct source *source, uint64_t address)
{
	if (c->symbols.len && symbol_covers(&c->symbols.at[c->symbols.len - 1].range, address))
		return;
	const struct symtab *table = source->reader->symbols;
	const struct symbol *symbol = symtab_find(table, address);

	if (symbol)
		vec_add(&c->symbols, { *symbol, symtab_name(table, symbol) });
}

/* In a salvage or under a filter, every sample counts as missing until its row is found. */
static uint64_t *missing(const struct merger *c, struct db_event_stats *stats)
{
	return c->plan->salvage ? &stats->lost[DB_LOST_DAMAGE] : &stats->omitted;
}

static void presume_missing(struct merger *c)
{
	vec_each(stats, &c->tables.event_stats) {
		*missing(c, stats) += stats->samples;
		stats->samples = 0;
	}
}

static void count_found(struct merger *c, const struct db_row *row)
{
	struct db_tables *tables = &c->tables;

	for (size_t at = db_first_stats(tables, row->slice);
	     at < tables->event_stats.len && tables->event_stats.at[at].slice == row->slice; at++) {
		struct db_event_stats *stats = &tables->event_stats.at[at];

		if (stats->event == tables->contexts.at[row->context].event) {
			*missing(c, stats) -= MIN(row->samples, *missing(c, stats));
			stats->samples += row->samples;
		}
	}
}

/* Asks the pacer, until that has cancelled. */
static bool may_go_on(struct merger *c)
{
	c->is_cancelled = c->is_cancelled || !db_may_go_on(c->plan->pacer);
	return !c->is_cancelled;
}

static bool is_same_row(const struct db_row *a, const struct db_row *b)
{
	return a->slice == b->slice && a->context == b->context && a->caller == b->caller;
}

static void write_group(struct merger *c, struct row_writer *out)
{
	vec_reserve(&c->scratch, c->group.len);
	db_rows_order(c->group.at, c->group.len, c->scratch.at);
	for (size_t i = 0; i < c->group.len;) {
		struct db_row row = c->group.at[i];

		while (++i < c->group.len && is_same_row(&row, &c->group.at[i])) {
			row.samples += c->group.at[i].samples;
			row.weight += c->group.at[i].weight;
		}
		row_writer_add(out, &row);
		if (c->plan->salvage || c->plan->filter)
			count_found(c, &row);
	}
	c->group.len = 0;
}

static void merge_rows(struct merger *c, struct buf *out)
{
	struct row_writer writer = { .out = out, .packing = BLOCK_NUMBERS };

	for (size_t at = c->heap.len / 2; at--;)
		sift_down(c, at);
	while (c->heap.len && (++c->rows % ROWS_PER_PAUSE || may_go_on(c))) {
		struct source *source = c->heap.at[0];
		struct db_row row = source->reader->rows.row;

		if (c->group.len && c->group.at[0].address != row.address)
			write_group(c, &writer);
		if (row_filter_passes(&source->input->row_filter, &row)) {
			note_symbol(c, source, row.address);
			row.slice = source->input->slices[row.slice];
			row.context = source->input->contexts[row.context];
			row.caller = source->input->callers[row.caller];
			vec_add(&c->group, row);
		}
		if (!row_reader_next(&source->reader->rows))
			c->heap.at[0] = c->heap.at[--c->heap.len];
		sift_down(c, 0);
	}
	write_group(c, &writer);
	row_writer_finish(&writer);
}

static int by_start(const void *left, const void *right)
{
	return COMPARE(((const struct found_symbol *)left)->range.start,
		       ((const struct found_symbol *)right)->range.start);
}

/* `frames` are those of the new image, in order of address. */
static struct error *write_image(struct merger *c, struct source *sources, size_t count,
				 const struct db_position *frames, size_t frame_count)
{
	scoped(buf_release) struct buf rows = { 0 };
	scoped(symtab_release) struct symtab symbols = { 0 };

	c->heap.len = c->symbols.len = 0;
	for (struct source *source = sources; source < sources + count; source++) {
		struct error *err = db_segment_open_image(source->input->segment, source->image,
							  true, source->reader);

		if (err && !c->plan->salvage)
			return err;
		if (failed(err))
			*source->reader =
				(struct db_image_reader){ .symbols = &source->reader->own_symbols };
		else if (row_reader_next(&source->reader->rows))
			vec_add(&c->heap, source);
	}
	merge_rows(c, &rows);
	if (!may_go_on(c))
		return error_failed("cancelled");
	for (size_t i = 0; i < count; i++) {
		/* Log records share one table of symbols. */
		if (i && sources[i].reader->symbols == sources[i - 1].reader->symbols)
			continue;
		for (size_t frame = 0; frame < frame_count; frame++)
			note_symbol(c, &sources[i], frames[frame].address);
	}
	vec_sort(&c->symbols, by_start);
	vec_each(symbol, &c->symbols)
		symtab_add(&symbols, symbol->range.start, symbol->range.size, symbol->name);
	return epoch_writer_add(&c->writer, sources->new_image, sources->shared, &symbols, &rows);
}

static struct error *merge_image(struct merger *c, struct source *sources, size_t count,
				 const struct db_position *frames, size_t frame_count)
{
	scoped(free_pointer) struct db_image_reader *readers = ecalloc(count, sizeof(*readers));

	for (size_t i = 0; i < count; i++)
		sources[i].reader = &readers[i];
	struct error *err = write_image(c, sources, count, frames, frame_count);

	for (size_t i = 0; i < count; i++) {
		const struct db_segment *segment = sources[i].input->segment;
		struct error *cut_short =
			db_segment_close_image(segment, sources[i].image, &readers[i]);

		if (err || c->plan->salvage)
			error_free(cut_short);
		else
			err = cut_short;
		if (segment->cache)
			db_symbol_cache_release(segment->cache);
	}
	return err;
}

static struct error *merge_images(struct merger *c)
{
	const struct db_tables *tables = &c->tables;
	scoped(free_pointer) struct db_position *frames = db_frames_by_address(tables);
	scoped(free_pointer) size_t *starts = ecalloc(tables->images.len + 1, sizeof(*starts));

	vec_each(frame, &tables->frames)
		starts[frame->image + 1]++;
	for (size_t image = 0; image < tables->images.len; image++)
		starts[image + 1] += starts[image];
	for (size_t first = 0, end = 0; first < c->sources.len; first = end) {
		uint32_t image = c->sources.at[first].new_image;

		while (end < c->sources.len && c->sources.at[end].new_image == image)
			end++;
		TRY(merge_image(c, &c->sources.at[first], end - first, frames + starts[image],
				starts[image + 1] - starts[image]));
	}
	/* The image that marks pruned callers may be in no input, but it needs a section too. */
	for (uint32_t image = 0; image < tables->images.len; image++) {
		if (image >= tables->sections.len || !tables->sections.at[image].file)
			TRY(epoch_writer_add(&c->writer, image, true, &(struct symtab){ 0 },
					     &(struct buf){ 0 }));
	}
	return NULL;
}

/* All of the segment's frames may be new. */
static bool has_memory_for(const struct merger *c, const struct db_segment *segment)
{
	uint64_t frames = c->tables.frames.len + segment->tables.frame_count;

	return !c->plan->frame_memory || frames * DB_MEMORY_PER_FRAME <= c->plan->frame_memory;
}

static struct error *write_epoch(struct db_segment *segments, size_t count,
				 const struct db_plan *plan, int dir, struct db_epoch *out)
{
	scoped(merger_release) struct merger c = {
		.plan = plan,
		.tables.level = plan->level,
		.writer = { .quota = plan->quota, .dir = dir, .tables = &c.tables }
	};

	vec_reserve(&c.inputs, count); /* sources point into it */
	for (size_t i = 0; i < count; i++) {
		if (!may_go_on(&c))
			return error_failed("cancelled");
		if (!has_memory_for(&c, &segments[i]))
			break;
		TRY(add_input(&c, vec_add(&c.inputs, { .segment = &segments[i] })));
	}
	if (c.inputs.len < MIN(count, 2))
		return error_os(ENOMEM, "its epochs have too many callers");
	hash_index_release(&c.tables.frames.index); /* no more are added, and it is large */
	vec_sort(&c.sources, by_content);
	choose_shared(&c);
	if (plan->salvage || plan->filter)
		presume_missing(&c);
	TRY(merge_images(&c));
	return epoch_writer_finish(&c.writer, out);
}

struct error *db_merge(struct db_segment *segments, size_t count, const struct db_plan *plan,
		       int dir, struct db_epoch *out)
{
	TRY(write_epoch(segments, count, plan, dir, out));
	uint64_t on_disk = tree_size(dir, "."); /* it skips what it cannot read */

	out->bytes = MAX(out->bytes, on_disk);
	return fd_sync(dir);
}
