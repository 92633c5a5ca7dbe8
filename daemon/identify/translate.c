#include "daemon/identify/translate.h"

#include "daemon/identify/jit/naming.h"
#include "libbase/clock.h"

#define EVER ((struct time_span){ INT64_MIN, INT64_MAX })

struct translation {
	uint32_t image;
	enum db_image_kind kind;
	const struct image_facts *facts;
	uint64_t shift;		/* from an address in a copy to the offset in its original */
	struct jit_source *jit; /* its image then depends on the address and the time */
	uint64_t samples;
};

/* What a raw frame has become, for the samples of some time. */
struct known_frame {
	uint32_t number; /* 0 until the first */
	struct time_span span;
};

struct translator {
	struct raw_slice *slice;
	struct jit_book *book;
	struct translation *files;
	struct db_frame *raw_frames;
	struct known_frame *frames;
};

static bool has_segments(enum db_image_kind kind)
{
	return kind == DB_IMAGE_ELF || kind == DB_IMAGE_KERNEL || kind == DB_IMAGE_VDSO;
}

static void describe(struct db_tables *tables, const struct learnt *learnt, struct db_image *image)
{
	const struct image_facts *facts = &learnt->facts;

	image->id = strpool_add(&tables->strings, learnt->id);
	image->build_id = strpool_add(&tables->strings, facts->build_id);
	image->debuglink = strpool_add(&tables->strings, facts->debuglink);
	image->debuglink_crc = facts->debuglink_crc;
	image->flags = (facts->flags & IMAGE_ALL_SYMBOLS ? DB_IMAGE_ALL_SYMBOLS : 0U) |
		       (facts->flags & IMAGE_HAS_LINES ? DB_IMAGE_HAS_LINES : 0U) |
		       (learnt->stored ? 0U : DB_IMAGE_NAMES_MISSING);
}

static struct translation translate_file(struct catalog *catalog, struct db_tables *tables,
					 struct mapped_file *file, int64_t begun)
{
	const struct learnt *learnt = catalog_await(catalog, file, begun);
	struct translation out = { 0 };

	if (learnt && learnt->jit) {
		jit_book_read(catalog_jit_book(catalog), file, learnt->jit);
		return (struct translation){ .kind = DB_IMAGE_JIT, .jit = learnt->jit };
	}
	if (learnt && file->original) {
		out.shift = file->copy_offset - file->mapping.start;
		file = file->original;
	}
	struct db_image image = { .kind = file->kind,
				  .path = strpool_add(&tables->strings, file->path) };

	if (learnt)
		describe(tables, learnt, &image);
	if (file->kind == DB_IMAGE_ELF && (!learnt || !learnt->facts.segments.len))
		image.kind = DB_IMAGE_UNREAD;
	out.image = set_intern(&tables->images, &image);
	out.kind = image.kind;
	out.facts = learnt ? &learnt->facts : NULL;
	return out;
}

static uint64_t translate_offset(const struct translation *file, uint64_t offset)
{
	uint64_t address = DB_NO_ADDRESS;

	offset += file->shift;
	if (!has_segments(file->kind) || (file->kind == DB_IMAGE_VDSO && !file->facts))
		return file->kind == DB_IMAGE_UNKNOWN || file->kind == DB_IMAGE_CUT ? DB_NO_ADDRESS
										    : offset;
	if (file->facts)
		image_address(file->facts, offset, &address);
	return address;
}

/* Replaces a file and an offset, and narrows `span` to the time for which the result holds. */
static void translate_place(struct translator *t, uint32_t *image, uint64_t *address, int64_t time,
			    uint64_t samples, struct time_span *span)
{
	struct translation *file = &t->files[*image];

	file->samples += samples;
	if (file->jit) {
		*image = jit_book_place(t->book, file->jit, &t->slice->batch.tables, address, time,
					samples, span);
	} else {
		*address = translate_offset(file, *address);
		*image = file->image;
	}
}

/* Processes that run one program now come to share their frames. */
static struct known_frame translate_frame(struct translator *t, uint32_t number, int64_t time)
{
	if (!number)
		return (struct known_frame){ 0, EVER };
	struct known_frame *known = &t->frames[number - 1];

	if (known->number && time >= known->span.from && time < known->span.until)
		return *known;
	struct db_frame frame = t->raw_frames[number - 1];

	*known = translate_frame(t, frame.caller, time);
	frame.caller = known->number;
	translate_place(t, &frame.image, &frame.address, time, 0, &known->span);
	known->number = set_intern(&t->slice->batch.tables.frames, &frame) + 1;
	return *known;
}

void translate_slice(struct catalog *catalog, struct raw_slice *slice)
{
	struct db_tables *tables = &slice->batch.tables;
	scoped(free_pointer) struct translation *files = ecalloc(slice->files.len, sizeof(*files));
	scoped(free_pointer) struct known_frame *frames =
		ecalloc(tables->frames.len, sizeof(*frames));
	__auto_type raw_frames = tables->frames;
	struct translator t = { slice, catalog_jit_book(catalog), files, raw_frames.at, frames };
	int64_t begun = clock_monotonic();

	for (size_t i = 0; i < slice->files.len; i++)
		files[i] = translate_file(catalog, tables, slice->files.at[i], begun);
	memset(&tables->frames, 0, sizeof(tables->frames));
	vec_each(row, &slice->batch.rows) {
		int64_t time = row->slice ? slice->times.at[row->slice - 1] : 0;

		row->slice = 0;
		row->caller = translate_frame(&t, row->caller, time).number;
		translate_place(&t, &row->image, &row->address, time, row->samples, &EVER);
	}
	set_release(&raw_frames);
	for (size_t i = 0; i < slice->files.len; i++)
		catalog_count(catalog, slice->files.at[i], files[i].samples);
	catalog_end_slice(catalog, tables->slices.at->monotonic);
}
