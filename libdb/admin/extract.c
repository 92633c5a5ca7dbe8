#include "libdb/admin/extract.h"

#include <errno.h>

#include "libbase/os/file.h"
#include "libdb/merge/merge.h"

struct extraction {
	struct db_snapshot *snapshot;
	const struct db_filter *filter;
	struct db_quota quota; /* has no cap */
	struct db_manifest manifest;
	struct db_archive *archive;
	struct texts *damage;
};

static bool has_wanted_slice(const struct db_filter *filter, const struct db_tables *tables)
{
	vec_each(slice, &tables->slices) {
		if (filter->slice(filter->context, tables, slice))
			return true;
	}
	return false;
}

static struct error *write_epoch(struct extraction *x, struct db_segments *segments)
{
	struct db_epoch epoch = { .number = x->manifest.next_number++ };
	struct db_path path = db_epoch_path(epoch.number);
	struct db_plan plan = { .quota = &x->quota,
				.level = segments->at->tables.level,
				.filter = x->filter };
	scoped(fd_close) int epochs = -1;
	scoped(fd_close) int dir = -1;

	TRY(dir_ensure(x->quota.dir, "epochs", &epochs));
	TRY(dir_ensure(x->quota.dir, path.text, &dir));
	struct error *err = db_merge(segments->at, segments->len, &plan, dir, &epoch);

	if (err && (err->kind == ERROR_CORRUPT || err->errnum == ENOENT)) {
		error_to_note(error_prefix(err, "all of %s", segments->at->name.text), x->damage);
	} else {
		TRY(err);
		vec_add(&x->manifest.epochs, epoch);
		TRY(db_archive_add_tree(x->archive, x->quota.dir, path.text));
	}
	return tree_remove(x->quota.dir, path.text);
}

/* Makes one epoch of the snapshot's segments from `first` up to `end`. */
static struct error *extract_segments(struct extraction *x, size_t first, size_t end)
{
	scoped(db_segments_release) struct db_segments segments = { 0 };

	for (size_t i = first; i < end; i++) {
		struct db_segment *segment = vec_add(&segments, { 0 });

		if (error_to_note(db_snapshot_open_segment(x->snapshot, i, segment), x->damage) ||
		    !has_wanted_slice(x->filter, &segment->tables))
			db_segment_release(&segments.at[--segments.len]);
	}
	return segments.len ? write_epoch(x, &segments) : NULL;
}

static struct error *extract_all(struct extraction *x)
{
	size_t count = db_snapshot_segment_count(x->snapshot);

	for (size_t first = 0, end; first < count; first = end) {
		end = db_snapshot_epoch(x->snapshot, first) ? first + 1
							    : count; /* the log comes last */
		TRY(extract_segments(x, first, end));
	}
	if (x->manifest.epochs.len)
		x->manifest.log_run = x->manifest.epochs.at[x->manifest.epochs.len - 1].run;
	TRY(db_manifest_write(x->quota.dir, &x->manifest));
	return db_archive_add_tree(x->archive, x->quota.dir, DB_MANIFEST);
}

struct error *db_extract(struct db_snapshot *snapshot, const struct db_filter *filter, int scratch,
			 struct db_archive *archive, uint64_t *samples, struct texts *damage)
{
	struct extraction x = { .snapshot = snapshot,
				.filter = filter,
				.quota.dir = scratch,
				.manifest =
					db_manifest_without_epochs(db_snapshot_manifest(snapshot)),
				.archive = archive,
				.damage = damage };

	x.manifest.log = 0;
	struct error *err = extract_all(&x);

	*samples = 0;
	vec_each(epoch, &x.manifest.epochs)
		*samples += epoch->samples;
	db_manifest_release(&x.manifest);
	return err;
}
