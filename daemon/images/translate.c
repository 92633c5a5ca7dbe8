#include "daemon/images/translate.h"

#include "daemon/files/image_entry.h"
#include "libbase/clock.h"

#define EVER ((struct time_span){ INT64_MIN, INT64_MAX })

#define FARTHEST_DATA (UINT64_C(1) << 28)

struct translation {
	uint32_t image;
	enum db_image_kind kind;
	const struct image_facts *facts;
	uint64_t shift; /* from an address in a copy to the offset in its original, or from a line
			   to its address */
	struct frame_capture *capture; /* if set, the image depends on the address and the time */
	const struct line_index *lines;
	struct round *round; /* or NULL */
	uint64_t samples;
};

/* The translation of a raw frame, valid for the samples within `span`. */
struct known_frame {
	uint32_t number; /* 0 until the frame is first translated */
	struct time_span span;
};

struct translator {
	struct raw_slice *slice;
	struct translation *files;
	struct known_frame *frames;
};

static bool has_segments(enum db_image_kind kind)
{
	return kind == DB_IMAGE_ELF || kind == DB_IMAGE_KERNEL || kind == DB_IMAGE_VDSO;
}

static struct translation translate_file(struct db_tables *tables, struct mapped_file *file,
					 const struct image_info *info)
{
	struct translation out = { 0 };

	if (info && info->capture) {
		info->capture->source->begin_slice(info->capture, file);
		return (struct translation){ .kind = file->kind, .capture = info->capture };
	}
	out.shift = info ? mapped_file_shift(file) : 0;
	if (info && file->lookup && file->lookup->is_copy)
		file = file->original;
	struct db_image image = { .kind = file->kind,
				  .path = strpool_add(&tables->strings, file->path) };

	if (info) {
		image_entry_describe(tables, info->id, &info->facts, &image);
		image.flags |= info->stored ? 0U : DB_IMAGE_NAMES_MISSING;
	}
	if (file->kind == DB_IMAGE_ELF && (!info || !info->facts.segments.len))
		image.kind = DB_IMAGE_UNREAD;
	if (info && info->is_linked)
		image.kind = DB_IMAGE_ELF;
	if (file->kind == DB_IMAGE_ELF &&
	    mapped_file_is_jit(file)) { /* sampled before that was known */
		image = (struct db_image){ .kind = DB_IMAGE_JIT,
					   .path = strpool_add(&tables->strings, JIT_PATH) };
		out.shift = file->mapping.start - file->mapping.offset;
	}
	out.image = set_intern(&tables->images, &image);
	out.kind = image.kind;
	out.facts = info ? &info->facts : NULL;
	return out;
}

static uint64_t translate_offset(const struct translation *file, uint64_t offset)
{
	uint64_t address = DB_NO_ADDRESS;

	if (file->kind == DB_IMAGE_LANGUAGE && offset / OFFSET_IN_TEXT == 1)
		offset = file->lines ? line_index_find(file->lines, offset - OFFSET_IN_TEXT)
				     : DB_NO_LINE;
	offset += file->shift;
	if (!has_segments(file->kind) || (file->kind == DB_IMAGE_VDSO && !file->facts))
		return file->kind == DB_IMAGE_UNKNOWN || file->kind == DB_IMAGE_CUT ? DB_NO_ADDRESS
										    : offset;
	if (file->facts)
		image_address(file->facts, offset, &address);
	return address;
}

static uint64_t plain_offset(uint64_t offset)
{
	return offset_is_in_loop(offset) ? offset - OFFSET_IN_LOOP : offset;
}

static uint32_t loop_entry(struct db_tables *tables, uint32_t image)
{
	struct db_image entry = tables->images.at[image];

	entry.flags |= DB_IMAGE_LOOP;
	return set_intern(&tables->images, &entry);
}

/* Replaces a file and an offset with an image and an address, and narrows `span` to the time for
 * which the result holds. */
static void translate_location(struct translator *t, uint32_t *image, uint64_t *address,
			       int64_t time, uint64_t samples, struct time_span *span)
{
	struct translation *file = &t->files[*image];
	bool is_loop = offset_is_in_loop(*address);

	*address = plain_offset(*address);
	file->samples += samples;
	if (file->capture) {
		*image = file->capture->source->name(file->capture, &t->slice->batch.tables,
						     address, time, samples, span);
	} else {
		*address = translate_offset(file, *address);
		*image = file->image;
		if (file->round)
			round_add(file->round, *address);
	}
	if (is_loop)
		*image = loop_entry(&t->slice->batch.tables, *image);
}

/* After translation, processes that run the same program share their frames. */
static struct known_frame translate_frame(struct translator *t, uint32_t number, int64_t time)
{
	if (!number)
		return (struct known_frame){ 0, EVER };
	struct known_frame *known = &t->frames[number - 1];

	if (known->number && time >= known->span.from && time < known->span.until)
		return *known;
	const struct raw_frame *raw = &t->slice->frames.at[number - 1];

	*known = translate_frame(t, raw->caller, time);
	struct db_frame frame = { raw->offset, raw->file, known->number };

	translate_location(t, &frame.image, &frame.address, time, 0, &known->span);
	known->number = set_intern(&t->slice->batch.tables.frames, &frame) + 1;
	return *known;
}

static void translate_data(const struct translator *t, struct db_detail *detail)
{
	const struct translation *file = &t->files[detail->data_image - 1];
	const struct segment *last = NULL;

	for (size_t i = 0; file->facts && i < file->facts->segments.len; i++) {
		if (file->facts->segments.at[i].offset <= detail->data_address)
			last = &file->facts->segments.at[i];
	}
	if (last)
		detail->data_address += last->address - last->offset;
	/* Drop an address that is far from the image, since it would reveal where the kernel is
	 * loaded. */
	if (!last || detail->data_address - last->address > FARTHEST_DATA)
		detail->data_address = detail->data_image = 0;
	else
		detail->data_image = file->image + 1;
}

static void translate_contents(struct translator *t)
{
	struct db_batch *batch = &t->slice->batch;
	scoped(free_pointer) struct known_frame *frames =
		ecalloc(t->slice->frames.len, sizeof(*frames));

	t->frames = frames;
	vec_reserve(&batch->tables.frames, t->slice->frames.len);
	vec_reserve(&batch->rows, t->slice->rows.len);
	vec_each(raw, &t->slice->rows) {
		int64_t time = raw->time ? t->slice->times.at[raw->time - 1] : 0;
		struct db_row row = { .address = raw->at.offset,
				      .image = raw->at.file,
				      .context = raw->context,
				      .caller = translate_frame(t, raw->at.caller, time).number,
				      .samples = raw->samples,
				      .weight = raw->weight };

		translate_location(t, &row.image, &row.address, time, row.samples, &EVER);
		vec_add(&batch->rows, row);
	}
	vec_each(sample, &batch->samples) {
		sample->caller = translate_frame(t, sample->caller, sample->time).number;
		translate_location(t, &sample->image, &sample->address, sample->time, 0, &EVER);
	}
	vec_each(detail, &batch->samples.details) {
		if (detail->data_image)
			translate_data(t, detail);
	}
	vec_release(&t->slice->rows);
	vec_release(&t->slice->frames);
	t->frames = NULL;
}

static void expect(const struct translation *file, uint64_t address)
{
	if (file->capture)
		file->capture->source->expect(file->capture, plain_offset(address));
}

static void prepare_sources(const struct translator *t)
{
	vec_each(row, &t->slice->rows)
		expect(&t->files[row->at.file], row->at.offset);
	vec_each(frame, &t->slice->frames)
		expect(&t->files[frame->file], frame->offset);
	for (size_t i = 0; i < t->slice->files.len; i++) {
		if (t->files[i].capture)
			t->files[i].capture->source->prepare(t->files[i].capture);
	}
}

/* Returns the file that was sent to be identified: for a language's function, that is its source.
 */
static struct mapped_file *identified(struct mapped_file *file)
{
	return file->kind == DB_IMAGE_LANGUAGE ? file->original : file;
}

static struct translation translate_live_file(const struct images *images, struct db_tables *tables,
					      struct mapped_file *file, int64_t begun)
{
	const struct image_info *info =
		identified(file) ? image_cache_await(images->cache, identified(file), begun) : NULL;
	struct translation out = { .kind = file->kind, .lines = info ? &info->lines : NULL };

	if (file->kind != DB_IMAGE_LANGUAGE || !file->label) {
		out = translate_file(tables, file, info);
		out.round = image_cache_round(images->cache, file, info);
		return out;
	}
	out.image = script_namer_place(images->scripts, file, info && *info->id ? info->id : NULL,
				       info && info->is_newer, tables, &out.shift);
	return out;
}

void translate_slice(const struct images *images, struct raw_slice *slice)
{
	struct db_tables *tables = &slice->batch.tables;
	scoped(free_pointer) struct translation *files = ecalloc(slice->files.len, sizeof(*files));
	scoped(texts_release) struct texts notes = { 0 };
	struct translator t = { .slice = slice, .files = files };
	int64_t begun = clock_monotonic();

	for (size_t i = 0; i < slice->files.len; i++)
		files[i] = translate_live_file(images, tables, slice->files.at[i], begun);
	lock_waits_relabel(images->lock_waits, images->cache, slice, begun);
	prepare_sources(&t);
	translate_contents(&t);
	for (size_t i = 0; i < slice->files.len; i++) {
		if (identified(slice->files.at[i]))
			image_cache_count(images->cache, identified(slice->files.at[i]),
					  files[i].samples);
	}
	script_namer_end_slice(images->scripts, &notes);
	vec_each(source, &images->sources)
		(*source)->end_slice(*source, tables->slices.at->monotonic, &notes);
	image_cache_add_notes(images->cache, &notes);
	/* After a flush, the user may overwrite the files. */
	image_cache_await_copies(images->cache);
}

void translate_recorded_slice(image_info_fn *find, void *context, struct raw_slice *slice)
{
	scoped(free_pointer) struct translation *files = ecalloc(slice->files.len, sizeof(*files));
	struct translator t = { .slice = slice, .files = files };

	for (size_t i = 0; i < slice->files.len; i++)
		files[i] = translate_file(&slice->batch.tables, slice->files.at[i],
					  find(context, slice->files.at[i]));
	prepare_sources(&t);
	translate_contents(&t);
}
