/* Repairs a database: rebuilds a lost manifest, and sets damaged files aside. See check.h. */
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/admin/check.h"
#include "libdb/compact/retention.h"
#include "libdb/merge/epoch_writer.h"
#include "libdb/write/timeline.h"
#include "libdb/write/writer.h"

static int newest_first(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

static void list_numbers(int db, const char *name, struct db_numbers *out)
{
	scoped(texts_release) struct texts names = { 0 };
	scoped(fd_close) int dir = -1;
	uint64_t number;

	if (!failed(dir_open(db, name, &dir)))
		error_free(dir_list(dir, &names));
	vec_each(entry, &names) {
		if (!failed(parse_integer(*entry, 1, INT64_MAX, &number)))
			vec_add(out, number);
	}
	vec_sort(out, newest_first);
}

static bool overlaps(const struct db_manifest *manifest, const struct db_epoch *other)
{
	vec_each(epoch, &manifest->epochs) {
		if (epoch->first_slice <= other->last_slice &&
		    other->first_slice <= epoch->last_slice)
			return true;
	}
	return false;
}

static bool describe_epoch(int db, struct db_epoch *out)
{
	scoped(db_segment_release) struct db_segment segment = { 0 };
	scoped(fd_close) int dir = -1;

	if (failed(dir_open(db, db_epoch_path(out->number).text, &dir)) ||
	    failed(db_segment_open_epoch(dir, out->number, &segment)) || !segment.tables.slices.len)
		return false;
	db_epoch_describe(&segment.tables, out);
	out->bytes = tree_size(dir, ".");
	return true;
}

/* Describes a log by its last record. That is enough to detect an overlap, because an epoch holds
 * either all of a log or none of it. */
static bool describe_log(int db, struct db_epoch *out)
{
	scoped(fd_close) int fd = file_open_regular(db, db_log_path(out->number).text);
	scoped(db_log_release) struct db_log log = { 0 };
	scoped(db_segment_release) struct db_segment segment = { 0 };

	if (fd < 0 || failed(db_log_read(fd, &log)) || !log.records.len ||
	    failed(db_segment_open_record(log.records.at[log.records.len - 1], out->number, NULL,
					  &segment)) ||
	    !segment.tables.slices.len)
		return false;
	db_epoch_describe(&segment.tables, out);
	return true;
}

static int by_slices(const void *left, const void *right)
{
	return COMPARE(((const struct db_epoch *)left)->first_slice,
		       ((const struct db_epoch *)right)->first_slice);
}

/* Builds a manifest from the epochs and logs on disk. A crash may have left both an epoch and its
 * inputs. The newer one wins: its index is written after its samples, so it is complete if it
 * opens. Paths that are not used go into `unused`. Returns false if nothing usable was found. */
static bool scan_database(int db, struct db_manifest *out, struct texts *unused)
{
	scoped(vec_free) struct db_numbers epochs = { 0 };
	scoped(vec_free) struct db_numbers logs = { 0 };

	list_numbers(db, "epochs", &epochs);
	list_numbers(db, "log", &logs);
	for (size_t i = 0; i < epochs.len + logs.len; i++) {
		bool is_log = i >= epochs.len;
		struct db_epoch found = { .number =
						  is_log ? logs.at[i - epochs.len] : epochs.at[i] };

		out->next_number = MAX(out->next_number, found.number + 1);
		if (!(is_log ? !out->log && describe_log(db, &found)
			     : describe_epoch(db, &found)) ||
		    overlaps(out, &found)) {
			texts_add(unused, "%s",
				  (is_log ? db_log_path : db_epoch_path)(found.number).text);
			continue;
		}
		if (is_log)
			out->log = found.number;
		else
			vec_add(&out->epochs, found);
		out->last_run = MAX(out->last_run, found.run);
		/* Skip all slice numbers that a lost log may have reserved. */
		if (found.last_slice + (UINT64_C(1) << 20) > out->next_slice) {
			out->next_slice = found.last_slice + (UINT64_C(1) << 20);
			out->log_run = found.run;
		}
	}
	vec_sort(&out->epochs, by_slices);
	return out->log || out->epochs.len;
}

static struct error *set_aside(struct db_store *store, const char *path, struct db_findings *out)
{
	if (faccessat(store->dir, path, F_OK, AT_SYMLINK_NOFOLLOW) != 0)
		return NULL;
	TRY(db_store_keep_damaged(store, path));
	texts_add(&out->repairs, "set %s aside under damaged/", path);
	return NULL;
}

/* Takes ownership of `trouble`, and returns it if the directory holds no usable epoch or log. */
static struct error *rebuild_manifest(const char *path, struct error *trouble,
				      struct db_findings *out)
{
	scoped(db_store_close) struct db_store store = DB_STORE_NONE;
	scoped(db_manifest_release) struct db_manifest next = { 0 };
	scoped(texts_release) struct texts unused = { 0 };

	store.dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (store.dir < 0 || !scan_database(store.dir, &next, &unused))
		return trouble;
	error_free(trouble);
	TRY(db_store_lock(&store, path));
	TRY(set_aside(&store, DB_MANIFEST, out));
	vec_each(leftover, &unused)
		TRY(set_aside(&store, *leftover, out));
	TRY(tree_remove(store.dir, DB_SUMMARIES)); /* their epochs' numbers may be used again */
	TRY(db_manifest_identify(&next));
	TRY(db_store_commit(&store, &next));
	texts_add(&out->repairs,
		  "rebuilt " DB_MANIFEST
		  "; give --keep, --keep-detail and --max-size again if you had set them");
	return NULL;
}

static struct error *drop_epoch(struct db_store *store, uint64_t number)
{
	struct db_manifest next = db_manifest_without_epochs(&store->manifest);

	vec_each(epoch, &store->manifest.epochs) {
		if (epoch->number != number)
			vec_add(&next.epochs, *epoch);
	}
	return db_store_commit(store, &next);
}

static struct error *repair_epoch(struct db_store *store, struct db_epoch epoch,
				  struct db_findings *out)
{
	scoped(db_findings_release) struct db_findings findings = { 0 };
	scoped(texts_release) struct texts files = { 0 };
	struct db_rollup job = { .level = epoch.level, .salvage = true };

	db_check_epoch(store->dir, &epoch, &findings, &files);
	if (!files.len)
		return NULL;
	if (!findings.epochs) { /* without the index, the rows cannot be read */
		TRY(set_aside(store, db_epoch_path(epoch.number).text, out));
		texts_add(&out->repairs, "dropped %s, which had %s samples",
			  db_epoch_path(epoch.number).text, show_count(epoch.samples).text);
		return drop_epoch(store, epoch.number);
	}
	vec_each(file, &files)
		TRY(set_aside(store, *file, out));
	vec_add(&job.inputs, epoch);
	TRY(db_rollup_do(store, &job));
	texts_add(&out->repairs, "rewrote %s from what could be read; the rest counts as lost",
		  db_epoch_path(epoch.number).text);
	return NULL;
}

static struct error *open_for_repair(const char *path, struct db_writer *writer,
				     struct db_findings *out)
{
	struct error *err = db_store_open(path, false, &writer->store);

	if (!err || err->kind != ERROR_CORRUPT)
		return err;
	db_store_close(&writer->store);
	TRY(rebuild_manifest(path, err, out));
	return db_store_open(path, false, &writer->store);
}

struct error *db_repair(const char *path, struct db_findings *out)
{
	scoped(db_writer_close) struct db_writer writer = DB_WRITER_NONE;
	scoped(db_findings_release) struct db_findings findings = { 0 };
	scoped(texts_release) struct texts files = { 0 };
	struct db_store *store = &writer.store;

	TRY(open_for_repair(path, &writer, out));
	if (store->manifest.log) {
		texts_add(&out->repairs, "sealed %s", db_log_path(store->manifest.log).text);
		TRY(db_seal(&writer, false)); /* this keeps a damaged log under damaged/ */
	}
	scoped(db_manifest_release) struct db_manifest before = db_manifest_copy(&store->manifest);

	vec_each(epoch, &before.epochs)
		TRY(repair_epoch(store, *epoch, out));
	db_check_summaries(store->dir, &store->manifest, &findings, &files);
	db_check_images(store->dir, &findings, &files);
	db_timeline_check(store->dir, &findings.damage, &files);
	vec_each(file, &files) {
		TRY(set_aside(store, *file, out));
		TRY(tree_remove(store->dir, *file));
	}
	return db_store_sweep(store, false);
}
