#include "libdb/read/snapshot.h"

#include <sys/file.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/read/path.h"
#include "libdb/read/totals.h"

#define MOST_ATTEMPTS 100

struct pin {
	const struct db_epoch *epoch;
	int dir;
};

struct db_view {
	int dir;
	struct db_range range;
	struct db_manifest manifest;
	VEC(struct pin) pins;
	int log_fd;
	struct db_log log;
	struct db_symbol_cache cache;
	struct texts damage;
};

static void unpin(struct db_view *view)
{
	vec_each(pin, &view->pins)
		close(pin->dir);
	vec_release(&view->pins);
	fd_close(&view->log_fd);
	texts_release(&view->damage);
}

static bool has_run(const struct db_view *view, uint32_t run)
{
	return view->range.run == DB_RUN_ALL || view->range.run == run;
}

static bool has_epoch(const struct db_view *view, const struct db_epoch *epoch)
{
	const struct db_range *range = &view->range;

	return has_run(view, epoch->run) && epoch->end >= range->since &&
	       epoch->start <= range->until && epoch->last_slice > range->after_slice &&
	       (!range->through_slice || epoch->first_slice <= range->through_slice) &&
	       (epoch->marks || !range->only_marked);
}

static struct error *pin_all(struct db_view *view)
{
	const struct db_manifest *manifest = &view->manifest;

	if (manifest->log && has_run(view, manifest->log_run)) {
		struct db_path path = db_log_path(manifest->log);

		view->log_fd = file_open_regular(view->dir, path.text);
		if (view->log_fd < 0)
			error_to_note(error_os(errno, "cannot open %s", path.text), &view->damage);
	}
	vec_each(epoch, &manifest->epochs) {
		struct pin pin = { epoch, -1 };

		if (!has_epoch(view, epoch))
			continue;
		struct error *err =
			dir_open(view->dir, db_epoch_path(epoch->number).text, &pin.dir);

		if (err && err->errnum == EMFILE)
			return error_remedy(err, "raise 'ulimit -n', or select a shorter range");
		if (error_to_note(err, &view->damage))
			continue;
		/* This fails only while the epoch is being deleted, which the manifest will show.
		 */
		flock(pin.dir, LOCK_SH | LOCK_NB);
		vec_add(&view->pins, pin);
	}
	return NULL;
}

/* Whether all that `before` named is still live, and so was when we opened it. */
static bool still_holds(const struct db_manifest *before, const struct db_manifest *after)
{
	if (before->log != after->log || before->epochs.len != after->epochs.len)
		return false;
	for (size_t i = 0; i < before->epochs.len; i++) {
		if (before->epochs.at[i].number != after->epochs.at[i].number)
			return false;
	}
	return true;
}

static struct error *read_log(struct db_view *view)
{
	struct db_path path = db_log_path(view->manifest.log);

	if (view->log_fd < 0)
		return NULL;
	error_to_note(error_wrap(db_log_read(view->log_fd, &view->log), "%s", path.text),
		      &view->damage);
	fd_close(&view->log_fd);
	if (view->log.damaged_bytes)
		texts_add(&view->damage, "%s: %s bytes fail their checksums", path.text,
			  show_count(view->log.damaged_bytes).text);
	return NULL;
}

static struct error *settle(struct db_view *view, struct db_range range)
{
	for (unsigned attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
		scoped(db_manifest_release) struct db_manifest after = { 0 };

		TRY(db_manifest_read(view->dir, &view->manifest));
		view->range = range;
		if (range.run == DB_RUN_LATEST)
			view->range.run = view->manifest.log_run;
		TRY(pin_all(view));
		TRY(db_manifest_read(view->dir, &after));
		if (still_holds(&view->manifest, &after))
			return read_log(view);
		unpin(view);
	}
	return error_remedy(error_new(ERROR_BUSY, "it keeps changing"), "try again");
}

struct error *db_view_open(const char *path, struct db_range range, struct db_view **out)
{
	int dir;

	TRY(db_open_directory(path, &dir));
	struct db_view *view = ecalloc(1, sizeof(*view));

	view->cache.db = view->dir = dir;
	view->log_fd = -1;
	struct error *err = error_wrap(settle(view, range), "%s", path);

	if (err)
		db_view_close(view);
	else
		*out = view;
	return err;
}

void db_view_close(struct db_view *view)
{
	if (!view)
		return;
	unpin(view);
	db_log_release(&view->log);
	db_symbol_cache_release(&view->cache);
	db_manifest_release(&view->manifest);
	close(view->dir);
	free(view);
}

const struct db_manifest *db_view_manifest(const struct db_view *view)
{
	return &view->manifest;
}

struct db_range db_view_range(const struct db_view *view)
{
	return view->range;
}

const struct texts *db_view_damage(const struct db_view *view)
{
	return &view->damage;
}

size_t db_view_part_count(const struct db_view *view)
{
	return view->pins.len + view->log.frames.len;
}

const struct db_epoch *db_view_epoch(const struct db_view *view, size_t index)
{
	return index < view->pins.len ? view->pins.at[index].epoch : NULL;
}

struct error *db_view_open_part(struct db_view *view, size_t index, struct db_part *out)
{
	if (index >= view->pins.len)
		return db_part_open_frame(view->log.frames.at[index - view->pins.len],
					  view->manifest.log, &view->cache, out);
	const struct pin *pin = &view->pins.at[index];

	return view->range.totals_suffice ? db_part_open_finest(pin->dir, pin->epoch, out)
					  : db_part_open_epoch(pin->dir, pin->epoch->number, out);
}

bool db_view_part_is_gone(const struct db_view *view, size_t index)
{
	scoped(db_manifest_release) struct db_manifest now = { 0 };

	return index < view->pins.len && !failed(db_manifest_read(view->dir, &now)) &&
	       !db_manifest_find(&now, view->pins.at[index].epoch->number);
}

struct error *db_held_range(const char *path, uint32_t run, struct db_range *out)
{
	scoped(db_view_closep) struct db_view *view = NULL;

	/* No epoch overlaps this range, so only the log is opened. */
	*out = (struct db_range){ .since = INT64_MAX, .until = INT64_MIN, .run = run };
	TRY(db_view_open(path, *out, &view));
	vec_each(epoch, &view->manifest.epochs) {
		if (has_run(view, epoch->run)) {
			out->since = MIN(out->since, epoch->start);
			out->until = MAX(out->until, epoch->end);
		}
	}
	for (size_t i = 0; i < db_view_part_count(view); i++) {
		scoped(db_part_release) struct db_part part = { 0 };

		if (failed(db_view_open_part(view, i, &part)))
			continue;
		vec_each(slice, &part.tables.slices) {
			out->since = MIN(out->since, slice->start);
			out->until = MAX(out->until, slice->end);
		}
	}
	return NULL;
}
