#include "daemon/identify/translate.h"

#include "libbase/clock.h"

struct translation {
	uint32_t image;
	enum db_image_kind kind;
	const struct image_facts *facts;
};

static struct translation translate_file(struct catalog *catalog, struct db_tables *tables,
					 struct mapped_file *file, int64_t begun)
{
	bool has_content = file->kind == DB_IMAGE_ELF || file->kind == DB_IMAGE_KERNEL;
	const struct learnt *learnt = has_content ? catalog_await(catalog, file, begun) : NULL;
	struct db_image image = { .kind = file->kind,
				  .path = strpool_add(&tables->strings, file->path) };

	if (learnt) {
		const struct image_facts *facts = &learnt->facts;

		image.id = strpool_add(&tables->strings, learnt->id);
		image.build_id = strpool_add(&tables->strings, facts->build_id);
		image.debuglink = strpool_add(&tables->strings, facts->debuglink);
		image.debuglink_crc = facts->debuglink_crc;
		image.flags = (facts->flags & IMAGE_ALL_SYMBOLS ? DB_IMAGE_ALL_SYMBOLS : 0U) |
			      (facts->flags & IMAGE_HAS_LINES ? DB_IMAGE_HAS_LINES : 0U) |
			      (learnt->stored ? 0U : DB_IMAGE_NAMES_MISSING);
	}
	if (file->kind == DB_IMAGE_ELF && (!learnt || !learnt->facts.segments.len))
		image.kind = DB_IMAGE_UNREAD;
	return (struct translation){ set_intern(&tables->images, &image), image.kind,
				     learnt ? &learnt->facts : NULL };
}

static uint64_t translate_offset(const struct translation *translation, uint64_t offset)
{
	uint64_t address = DB_NO_ADDRESS;

	if (translation->kind != DB_IMAGE_ELF && translation->kind != DB_IMAGE_KERNEL)
		return translation->kind == DB_IMAGE_UNKNOWN ? DB_NO_ADDRESS : offset;
	if (translation->facts)
		image_address(translation->facts, offset, &address);
	return address;
}

void translate_slice(struct catalog *catalog, struct raw_slice *slice)
{
	struct db_tables *tables = &slice->batch.tables;
	scoped(free_pointer) struct translation *files = ecalloc(slice->files.len, sizeof(*files));
	scoped(free_pointer) uint32_t *callers = ecalloc(tables->frames.len + 1, sizeof(*callers));
	__auto_type raw_frames = tables->frames;
	int64_t begun = clock_monotonic();

	for (size_t i = 0; i < slice->files.len; i++)
		files[i] = translate_file(catalog, tables, slice->files.at[i], begun);
	/* Processes that run one program now come to share their frames. */
	memset(&tables->frames, 0, sizeof(tables->frames));
	for (size_t i = 0; i < raw_frames.len; i++) {
		const struct db_frame *raw = &raw_frames.at[i];
		struct db_frame frame = { translate_offset(&files[raw->image], raw->address),
					  files[raw->image].image, callers[raw->caller] };

		callers[i + 1] = set_intern(&tables->frames, &frame) + 1;
	}
	set_release(&raw_frames);
	vec_each(row, &slice->batch.rows) {
		row->address = translate_offset(&files[row->image], row->address);
		row->image = files[row->image].image;
		row->caller = callers[row->caller];
	}
}
