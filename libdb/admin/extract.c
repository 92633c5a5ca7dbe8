#include "libdb/admin/extract.h"

#include <errno.h>

#include "libbase/os/file.h"
#include "libdb/merge/merge.h"

struct extraction {
	struct db_view *view;
	const struct db_filter *filter;
	struct db_space space; /* has no cap */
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

static struct error *write_epoch(struct extraction *x, struct db_parts *parts)
{
	struct db_epoch epoch = { .number = x->manifest.next_number++ };
	struct db_path path = db_epoch_path(epoch.number);
	struct db_plan plan = { .space = &x->space,
				.level = parts->at->tables.level,
				.filter = x->filter };
	scoped(fd_close) int epochs = -1;
	scoped(fd_close) int dir = -1;

	TRY(dir_ensure(x->space.dir, "epochs", &epochs));
	TRY(dir_ensure(x->space.dir, path.text, &dir));
	struct error *err = db_combine(parts->at, parts->len, &plan, dir, &epoch);

	if (err && (err->kind == ERROR_CORRUPT || err->errnum == ENOENT)) {
		error_to_note(error_prefix(err, "all of %s", parts->at->name.text), x->damage);
	} else {
		TRY(err);
		vec_add(&x->manifest.epochs, epoch);
		TRY(db_archive_add_tree(x->archive, x->space.dir, path.text));
	}
	return tree_remove(x->space.dir, path.text);
}

/* Makes one epoch of the view's parts from `first` up to `end`. */
static struct error *extract_parts(struct extraction *x, size_t first, size_t end)
{
	scoped(db_parts_release) struct db_parts parts = { 0 };

	for (size_t i = first; i < end; i++) {
		struct db_part *part = vec_add(&parts, { 0 });

		if (error_to_note(db_view_open_part(x->view, i, part), x->damage) ||
		    !has_wanted_slice(x->filter, &part->tables))
			db_part_release(&parts.at[--parts.len]);
	}
	return parts.len ? write_epoch(x, &parts) : NULL;
}

static struct error *extract_all(struct extraction *x)
{
	size_t count = db_view_part_count(x->view);

	for (size_t first = 0, end; first < count; first = end) {
		end = db_view_epoch(x->view, first) ? first + 1 : count; /* the log comes last */
		TRY(extract_parts(x, first, end));
	}
	if (x->manifest.epochs.len)
		x->manifest.log_run = x->manifest.epochs.at[x->manifest.epochs.len - 1].run;
	TRY(db_manifest_write(x->space.dir, &x->manifest));
	return db_archive_add_tree(x->archive, x->space.dir, DB_MANIFEST);
}

struct error *db_extract(struct db_view *view, const struct db_filter *filter, int scratch,
			 struct db_archive *archive, uint64_t *samples, struct texts *damage)
{
	struct extraction x = { .view = view,
				.filter = filter,
				.space.dir = scratch,
				.manifest = db_manifest_without_epochs(db_view_manifest(view)),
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
