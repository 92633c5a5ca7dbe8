#include "libdb/read/snapshot.h"

#include <sys/file.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/format/log.h"
#include "libdb/read/path.h"

#define MAX_ATTEMPTS 100

struct pin {
	const struct db_epoch *epoch;
	int dir;
};

struct db_snapshot {
	int dir;
	struct db_range range;
	struct db_manifest manifest;
	VEC(struct pin) pins;
	int log_fd;
	struct db_log log;
	struct db_symbol_cache cache;
	struct texts damage;
};

static void unpin(struct db_snapshot *snapshot)
{
	vec_each(pin, &snapshot->pins)
		close(pin->dir);
	vec_release(&snapshot->pins);
	fd_close(&snapshot->log_fd);
	texts_release(&snapshot->damage);
}

static bool has_run(const struct db_range *range, uint32_t run)
{
	return range->run == DB_RUN_ALL || range->run == run;
}

bool db_range_has_epoch(const struct db_range *range, const struct db_epoch *epoch)
{
	return has_run(range, epoch->run) && epoch->end >= range->since &&
	       epoch->start <= range->until && epoch->last_slice > range->after_slice &&
	       (!range->through_slice || epoch->first_slice <= range->through_slice) &&
	       (epoch->marks || !range->only_marked);
}

static struct error *pin_all(struct db_snapshot *snapshot)
{
	const struct db_manifest *manifest = &snapshot->manifest;

	if (manifest->log && has_run(&snapshot->range, manifest->log_run)) {
		struct db_path path = db_log_path(manifest->log);

		snapshot->log_fd = file_open_regular(snapshot->dir, path.text);
		if (snapshot->log_fd < 0)
			error_to_note(error_os(errno, "cannot open %s", path.text),
				      &snapshot->damage);
	}
	vec_each(epoch, &manifest->epochs) {
		struct pin pin = { epoch, -1 };

		if (!db_range_has_epoch(&snapshot->range, epoch))
			continue;
		struct error *err =
			dir_open(snapshot->dir, db_epoch_path(epoch->number).text, &pin.dir);

		if (err && err->errnum == EMFILE)
			return error_remedy(err, "raise 'ulimit -n', or select a shorter range");
		if (error_to_note(err, &snapshot->damage))
			continue;
		/* The lock fails only during a deletion, which the manifest will show. */
		flock(pin.dir, LOCK_SH | LOCK_NB);
		vec_add(&snapshot->pins, pin);
	}
	return NULL;
}

/* Whether everything that `before` names is still live, and therefore was live when we opened
 * it. */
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

static struct error *read_log(struct db_snapshot *snapshot)
{
	struct db_path path = db_log_path(snapshot->manifest.log);

	if (snapshot->log_fd < 0)
		return NULL;
	note_failure(&snapshot->damage, db_log_read(snapshot->log_fd, &snapshot->log), "%s",
		     path.text);
	fd_close(&snapshot->log_fd);
	if (snapshot->log.damaged_bytes)
		texts_add(&snapshot->damage, "%s: %s bytes fail their checksums", path.text,
			  show_count(snapshot->log.damaged_bytes).text);
	return NULL;
}

static struct error *settle(struct db_snapshot *snapshot, struct db_range range)
{
	for (unsigned attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
		scoped(db_manifest_release) struct db_manifest after = { 0 };

		TRY(db_manifest_read(snapshot->dir, &snapshot->manifest));
		snapshot->range = range;
		if (range.run == DB_RUN_LATEST)
			snapshot->range.run = snapshot->manifest.log_run;
		TRY(pin_all(snapshot));
		TRY(db_manifest_read(snapshot->dir, &after));
		if (still_holds(&snapshot->manifest, &after))
			return read_log(snapshot);
		unpin(snapshot);
	}
	return error_remedy(error_new(ERROR_BUSY, "it keeps changing"), "try again");
}

struct error *db_snapshot_open(const char *path, struct db_range range, struct db_snapshot **out)
{
	int dir;

	TRY(db_open_directory(path, &dir));
	struct db_snapshot *snapshot = ecalloc(1, sizeof(*snapshot));

	snapshot->cache.db = snapshot->dir = dir;
	snapshot->log_fd = -1;
	struct error *err = error_wrap(settle(snapshot, range), "%s", path);

	if (err)
		db_snapshot_close(snapshot);
	else
		*out = snapshot;
	return err;
}

void db_snapshot_close(struct db_snapshot *snapshot)
{
	if (!snapshot)
		return;
	unpin(snapshot);
	db_log_release(&snapshot->log);
	db_symbol_cache_release(&snapshot->cache);
	db_manifest_release(&snapshot->manifest);
	close(snapshot->dir);
	free(snapshot);
}

int db_snapshot_directory(const struct db_snapshot *snapshot)
{
	return snapshot->dir;
}

const struct db_manifest *db_snapshot_manifest(const struct db_snapshot *snapshot)
{
	return &snapshot->manifest;
}

struct db_range db_snapshot_range(const struct db_snapshot *snapshot)
{
	return snapshot->range;
}

const struct texts *db_snapshot_damage(const struct db_snapshot *snapshot)
{
	return &snapshot->damage;
}

size_t db_snapshot_segment_count(const struct db_snapshot *snapshot)
{
	return snapshot->pins.len + snapshot->log.records.len;
}

const struct db_epoch *db_snapshot_epoch(const struct db_snapshot *snapshot, size_t index)
{
	return index < snapshot->pins.len ? snapshot->pins.at[index].epoch : NULL;
}

struct error *db_snapshot_open_segment(struct db_snapshot *snapshot, size_t index,
				       struct db_segment *out)
{
	if (index >= snapshot->pins.len)
		return db_segment_open_record(snapshot->log.records.at[index - snapshot->pins.len],
					      snapshot->manifest.log, &snapshot->cache, out);
	const struct pin *pin = &snapshot->pins.at[index];

	return db_segment_open_epoch(pin->dir, pin->epoch->number, out);
}

bool db_snapshot_epoch_is_gone(const struct db_snapshot *snapshot, const struct db_epoch *epoch)
{
	scoped(db_manifest_release) struct db_manifest now = { 0 };

	return !failed(db_manifest_read(snapshot->dir, &now)) &&
	       !db_manifest_find(&now, epoch->number);
}

struct error *db_held_range(const char *path, uint32_t run, struct db_range *out)
{
	scoped(db_snapshot_closep) struct db_snapshot *snapshot = NULL;

	/* No epoch overlaps this range, so only the log is opened. */
	*out = (struct db_range){ .since = INT64_MAX, .until = INT64_MIN, .run = run };
	TRY(db_snapshot_open(path, *out, &snapshot));
	vec_each(epoch, &snapshot->manifest.epochs) {
		if (has_run(&snapshot->range, epoch->run)) {
			out->since = MIN(out->since, epoch->start);
			out->until = MAX(out->until, epoch->end);
		}
	}
	for (size_t i = 0; i < db_snapshot_segment_count(snapshot); i++) {
		scoped(db_segment_release) struct db_segment segment = { 0 };

		if (failed(db_snapshot_open_segment(snapshot, i, &segment)))
			continue;
		vec_each(slice, &segment.tables.slices) {
			out->since = MIN(out->since, slice->start);
			out->until = MAX(out->until, slice->end);
		}
	}
	return NULL;
}
