#include "libdb/admin/check.h"

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/read/path.h"
#include "libdb/read/totals.h"
#include "libdb/summary/verify.h"
#include "libdb/write/timeline.h"

static bool found(struct error *err, const struct db_segment *segment, const char *file,
		  struct db_findings *out, struct texts *files)
{
	if (err)
		texts_add_once(files, "%s/%s", segment->name.text, file);
	return error_to_note(err, &out->damage);
}

static struct error *count_rows(const struct db_segment *segment, uint32_t image, uint64_t *samples)
{
	struct db_image_reader reader;

	TRY(db_segment_open_image(segment, image, segment->dir >= 0, &reader));
	while (row_reader_next(&reader.rows))
		*samples += reader.rows.row.samples;
	return db_segment_close_image(segment, image, &reader);
}

static void check_rows(struct db_segment *segment, struct db_findings *out, struct texts *files)
{
	const struct db_tables *tables = &segment->tables;
	uint64_t expected = 0;
	uint64_t uncounted = 0;
	uint64_t samples = 0;
	bool whole = true;

	found(db_segment_load_frames(segment), segment, DB_STACKS, out, files);
	for (uint32_t image = 0; image < tables->images.len; image++) {
		if (found(count_rows(segment, image, &samples), segment,
			  db_text(tables, tables->sections.at[image].file), out, files))
			whole = false;
	}
	vec_each(stats, &tables->event_stats) {
		expected += stats->samples;
		uncounted += stats->samples - db_counted_samples(tables, stats);
	}
	if (whole && samples != expected)
		found(error_corrupt("%s: its rows have %" PRIu64 " samples, and its index %" PRIu64,
				    segment->name.text, samples, expected),
		      segment, DB_INDEX, out, files);
	out->samples += samples - MIN(samples, uncounted);
}

void db_check_epoch(int db, const struct db_epoch *epoch, struct db_findings *out,
		    struct texts *files)
{
	scoped(db_segment_release) struct db_segment segment = { .name = db_epoch_path(
									 epoch->number) };
	scoped(db_segment_release) struct db_segment totals = { 0 };
	scoped(fd_close) int dir = -1;

	if (found(dir_open(db, segment.name.text, &dir), &segment, DB_INDEX, out, files) ||
	    found(db_segment_open_epoch(dir, epoch->number, &segment), &segment, DB_INDEX, out,
		  files))
		return;
	check_rows(&segment, out, files);
	if (faccessat(dir, DB_TOTALS, F_OK, 0) == 0)
		found(db_segment_open_totals(dir, epoch->number, &totals), &segment, DB_TOTALS, out,
		      files);
	out->epochs++;
}

void db_check_images(int db, struct db_findings *out, struct texts *files)
{
	scoped(texts_release) struct texts ids = { 0 };
	scoped(fd_close) int dir = -1;

	if (!failed(dir_open(db, "images", &dir)))
		note_failure(&out->damage, dir_list(dir, &ids), "images");
	vec_each(id, &ids) {
		scoped(symtab_release) struct symtab symbols = { 0 };
		struct error *err = db_image_load_symbols(db, *id, &symbols);

		/* A missing file is not damage: it is being written or deleted, or a crash
		 * interrupted that. */
		if (err && err->errnum == ENOENT)
			error_free(err);
		else if (error_to_note(err, &out->damage))
			texts_add(files, "images/%s", *id);
		else
			out->images++;
	}
}

void db_check_summaries(int db, const struct db_manifest *manifest, struct db_findings *out,
			struct texts *files)
{
	for (enum db_period_kind kind = 0; kind < DB_PERIOD_KINDS; kind++) {
		db_each_period(period, kind, manifest->epochs.at, db_epochs_end(manifest)) {
			if (error_to_note(db_summaries_verify(db, &period), &out->damage))
				texts_add(files, "%s", db_period_path(&period).text);
		}
	}
}

struct error *db_check(const char *path, struct db_findings *out)
{
	scoped(db_snapshot_closep) struct db_snapshot *snapshot = NULL;
	scoped(texts_release) struct texts files = { 0 };
	scoped(fd_close) int db = -1;

	TRY(db_snapshot_open(path, DB_EVERYTHING, &snapshot));
	TRY(db_open_directory(path, &db));
	vec_each(damage, db_snapshot_damage(snapshot))
		texts_add(&out->damage, "%s", *damage);
	for (size_t i = 0; i < db_snapshot_segment_count(snapshot); i++) {
		scoped(db_segment_release) struct db_segment record = { 0 };
		const struct db_epoch *epoch = db_snapshot_epoch(snapshot, i);
		size_t known = out->damage.len;

		if (epoch) {
			db_check_epoch(db, epoch, out, &files);
		} else if (!error_to_note(db_snapshot_open_segment(snapshot, i, &record),
					  &out->damage)) {
			check_rows(&record, out, &files);
			out->records++;
		}
		while (out->damage.len > known && epoch &&
		       db_snapshot_epoch_is_gone(snapshot, epoch))
			free(out->damage.at[--out->damage.len]);
	}
	db_check_summaries(db, db_snapshot_manifest(snapshot), out, &files);
	db_check_images(db, out, &files);
	db_timeline_check(db, &out->damage, &files);
	return NULL;
}

void db_findings_release(struct db_findings *findings)
{
	texts_release(&findings->damage);
	texts_release(&findings->repairs);
}
