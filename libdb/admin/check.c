#include "libdb/admin/check.h"

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/read/path.h"
#include "libdb/read/totals.h"
#include "libdb/write/timeline.h"

static bool found(struct error *err, const struct db_part *part, const char *file,
		  struct db_findings *out, struct texts *files)
{
	if (err)
		texts_add_once(files, "%s/%s", part->name.text, file);
	return error_to_note(err, &out->damage);
}

static struct error *count_rows(const struct db_part *part, uint32_t image, uint64_t *samples)
{
	struct db_image_reader reader;

	TRY(db_part_open_image(part, image, part->dir >= 0, &reader));
	while (row_reader_next(&reader.rows))
		*samples += reader.rows.row.samples;
	return db_part_close_image(part, image, &reader);
}

static void check_rows(struct db_part *part, struct db_findings *out, struct texts *files)
{
	const struct db_tables *tables = &part->tables;
	uint64_t expected = 0;
	uint64_t samples = 0;
	bool whole = true;

	found(db_part_load_frames(part), part, DB_STACKS, out, files);
	for (uint32_t image = 0; image < tables->images.len; image++) {
		if (found(count_rows(part, image, &samples), part,
			  db_text(tables, tables->sections.at[image].file), out, files))
			whole = false;
	}
	vec_each(tally, &tables->tallies)
		expected += tally->samples;
	if (whole && samples != expected)
		found(error_corrupt("%s: its rows have %" PRIu64 " samples, and its index %" PRIu64,
				    part->name.text, samples, expected),
		      part, DB_INDEX, out, files);
	out->samples += samples;
}

void db_check_epoch(int db, const struct db_epoch *epoch, struct db_findings *out,
		    struct texts *files)
{
	scoped(db_part_release) struct db_part part = { .name = db_epoch_path(epoch->number) };
	scoped(db_part_release) struct db_part totals = { 0 };
	scoped(fd_close) int dir = -1;

	if (found(dir_open(db, part.name.text, &dir), &part, DB_INDEX, out, files) ||
	    found(db_part_open_epoch(dir, epoch->number, &part), &part, DB_INDEX, out, files))
		return;
	check_rows(&part, out, files);
	if (faccessat(dir, DB_TOTALS, F_OK, 0) == 0)
		found(db_part_open_totals(dir, epoch->number, &totals), &part, DB_TOTALS, out,
		      files);
	out->epochs++;
}

void db_check_images(int db, struct db_findings *out, struct texts *files)
{
	scoped(texts_release) struct texts ids = { 0 };
	scoped(fd_close) int dir = -1;

	if (!failed(dir_open(db, "images", &dir)))
		error_to_note(error_wrap(dir_list(dir, &ids), "images"), &out->damage);
	vec_each(id, &ids) {
		scoped(symtab_release) struct symtab symbols = { 0 };
		struct error *err = db_image_load_symbols(db, *id, &symbols);

		/* One that is missing is being written or deleted, or a crash came first. */
		if (err && err->errnum == ENOENT)
			error_free(err);
		else if (error_to_note(err, &out->damage))
			texts_add(files, "images/%s", *id);
		else
			out->images++;
	}
}

struct error *db_check(const char *path, struct db_findings *out)
{
	scoped(db_view_closep) struct db_view *view = NULL;
	scoped(texts_release) struct texts files = { 0 };
	scoped(fd_close) int db = -1;

	TRY(db_view_open(path, DB_EVERYTHING, &view));
	TRY(db_open_directory(path, &db));
	vec_each(damage, db_view_damage(view))
		texts_add(&out->damage, "%s", *damage);
	for (size_t i = 0; i < db_view_part_count(view); i++) {
		scoped(db_part_release) struct db_part frame = { 0 };
		const struct db_epoch *epoch = db_view_epoch(view, i);
		size_t known = out->damage.len;

		if (epoch) {
			db_check_epoch(db, epoch, out, &files);
		} else if (!error_to_note(db_view_open_part(view, i, &frame), &out->damage)) {
			check_rows(&frame, out, &files);
			out->frames++;
		}
		while (out->damage.len > known && db_view_part_is_gone(view, i))
			free(out->damage.at[--out->damage.len]);
	}
	db_check_images(db, out, &files);
	db_timeline_check(db, &out->damage, &files);
	return NULL;
}

void db_findings_release(struct db_findings *findings)
{
	texts_release(&findings->damage);
	texts_release(&findings->repairs);
}
