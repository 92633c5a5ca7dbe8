#include "libdb/write/timeline.h"

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/read/path.h"
#include "libdb/read/snapshot.h"
#include "libdb/write/measure.h"

/* A reader holds one file in memory. */
#define LARGEST_FILE (UINT64_C(8) << 20)

struct timeline_file {
	char *path;
	struct stat st;
	int fd; /* open only in a reader */
};

struct files {
	struct timeline_file *at;
	size_t len, cap;
};

struct db_timeline {
	struct files files;
	struct db_symbol_cache cache;
};

static void files_release(struct files *files)
{
	vec_each(file, files) {
		free(file->path);
		fd_close(&file->fd);
	}
	vec_release(files);
}

/* Lists the files of a run, oldest first. Their names are SLICE-RUN. */
static void list_files(int db, uint32_t run, struct files *out)
{
	scoped(texts_release) struct texts names = { 0 };

	dir_list_sorted(db, DB_TIMELINE, &names);
	vec_each(name, &names) {
		const char *dash = strchr(*name, '-');
		struct timeline_file file = { .path = eformat(DB_TIMELINE "/%s", *name), .fd = -1 };
		uint64_t its_run = 0;

		if (dash && !failed(parse_integer(dash + 1, 0, UINT32_MAX, &its_run)) &&
		    (run == DB_RUN_ALL || its_run == run) &&
		    fstatat(db, file.path, &file.st, AT_SYMLINK_NOFOLLOW) == 0) {
			vec_add(out, file);
		} else {
			free(file.path);
		}
	}
}

static void make_room(struct db_store *store, uint32_t run, uint64_t room)
{
	scoped(files_release) struct files files = { 0 };
	uint64_t kept = 0;

	list_files(store->dir, run, &files);
	for (size_t i = files.len; i--;) {
		kept += db_disk_size((uint64_t)files.at[i].st.st_size);
		if (kept > room)
			unlinkat(store->dir, files.at[i].path, 0);
	}
	if (kept > room)
		db_measure(&store->quota, &store->manifest);
}

static struct error *begin_file(struct db_store *store, struct db_timeline_writer *writer,
				const struct db_slice *slice, uint32_t run)
{
	scoped(free_pointer) char *name = eformat("%016" PRIu64 "-%u", slice->first, run);
	scoped(fd_close) int dir = -1;

	if (writer->fd >= 0)
		error_free(fd_sync(writer->fd));
	fd_close(&writer->fd);
	TRY(dir_ensure(store->dir, DB_TIMELINE, &dir));
	*writer = (struct db_timeline_writer){
		openat(dir, name, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE), 0,
		slice->monotonic
	};
	return writer->fd < 0 ? error_os(errno, "cannot create %s", name) : fd_sync(dir);
}

static void encode(struct db_batch *batch, struct buf *out)
{
	scoped(buf_release) struct buf samples = { 0 };
	size_t rows = batch->rows.len;
	/* Claim that the whole file is durable, so that a reader warns of any hole before a
	 * complete record, even one that a power cut made. */
	size_t record = db_log_begin_record(UINT32_MAX, out);

	db_samples_encode(&batch->samples, &samples);
	buf_varint(out, samples.len);
	buf_put(out, samples.data, samples.len);
	batch->rows.len = 0;
	db_log_record_encode(batch, out);
	batch->rows.len = rows;
	block_end(out, record);
}

struct error *db_timeline_append(struct db_store *store, struct db_timeline_writer *writer,
				 struct db_batch *batch, uint64_t budget)
{
	scoped(buf_release) struct buf record = { 0 };
	const struct db_slice *slice = batch->tables.slices.at;
	uint32_t run = batch->tables.setups.at[slice->setup].run;
	struct stat st;

	if (!batch->samples.len)
		return NULL;
	bool is_due = writer->fd < 0 ||
		      writer->size >= MIN(budget ? budget / 16 : LARGEST_FILE, LARGEST_FILE) ||
		      slice->monotonic - writer->begun >= HOUR;

	encode(batch, &record);
	uint64_t growth = db_disk_size(record.len);

	if (budget && growth > budget)
		return error_remedy(
			error_failed("one slice needs more than its %s", show_bytes(budget).text),
			"raise --timeline-size and --max-size, or shorten --slice");
	if (budget)
		make_room(store, run, budget - growth);
	TRY(db_quota_claim(&store->quota, growth));
	struct error *err = is_due || fstat(writer->fd, &st) != 0 || !st.st_nlink
				    ? begin_file(store, writer, slice, run)
				    : NULL;

	if (!err)
		err = fd_write_all(writer->fd, record.data, record.len);
	db_quota_settle(&store->quota, growth, true);
	writer->size += record.len;
	if (err) /* nothing may follow a partial record */
		fd_close(&writer->fd);
	return err;
}

/* Deletes up to `max` files that were last written before `cutoff`. Returns whether it deleted
 * any. */
static bool delete_files(struct db_store *store, uint32_t run, int64_t cutoff, size_t max)
{
	scoped(files_release) struct files files = { 0 };
	size_t deleted = 0;

	list_files(store->dir, run, &files);
	vec_each(file, &files) {
		if (deleted < max && timespec_ns(file->st.st_mtim) < cutoff)
			deleted += unlinkat(store->dir, file->path, 0) == 0;
	}
	if (deleted)
		db_measure(&store->quota, &store->manifest);
	return deleted;
}

bool db_timeline_yield(struct db_store *store)
{
	return delete_files(store, DB_RUN_ALL, INT64_MAX, 1);
}

void db_timeline_expire(struct db_store *store, int64_t cutoff)
{
	delete_files(store, DB_RUN_ALL, cutoff, SIZE_MAX);
}

void db_timeline_drop_run(struct db_store *store, uint32_t run)
{
	delete_files(store, run, INT64_MAX, SIZE_MAX);
}

struct error *db_timeline_open(const char *database, uint32_t run, struct db_timeline **out)
{
	int dir;

	TRY(db_open_directory(database, &dir));
	struct db_timeline *timeline = *out = ecalloc(1, sizeof(*timeline));

	timeline->cache.db = dir;
	list_files(dir, run, &timeline->files);
	vec_each(file, &timeline->files) {
		file->fd = file_open_regular(dir, file->path);
		if (file->fd < 0 && errno != ENOENT)
			return error_remedy(
				error_os(errno, "cannot open %s/%s", database, file->path),
				"check its permissions, and 'ulimit -n'");
	}
	return NULL;
}

struct visitor {
	bool (*is_wanted)(void *context, const struct db_tables *tables);
	db_timeline_fn *visit;
	void *context;
};

static struct error *read_record(struct db_timeline *timeline, struct cursor record,
				 struct visitor visitor)
{
	scoped(db_segment_release) struct db_segment segment = { 0 };
	scoped(db_samples_release) struct db_samples samples = { 0 };
	struct cursor block = cursor_part(&record, cursor_varint(&record));

	TRY(db_segment_open_record(record, 0, &timeline->cache, &segment));
	segment.name = (struct db_path){ DB_TIMELINE };
	if (segment.tables.slices.len != 1)
		return error_corrupt("a record does not hold exactly one slice");
	if (visitor.is_wanted && !visitor.is_wanted(visitor.context, &segment.tables))
		return NULL;
	TRY(db_samples_decode(&samples, &segment.tables, &block));
	if (visitor.visit)
		visitor.visit(visitor.context, &segment, &samples);
	return NULL;
}

/* Reads all that it can, and returns the first error. */
static struct error *read_file(struct db_timeline *timeline, const struct timeline_file *file,
			       struct visitor visitor)
{
	scoped(db_log_release) struct db_log log = { 0 };

	if (file->fd < 0)
		return NULL;
	TRY(error_wrap(
		fd_read_at(file->fd, 0, MIN((size_t)file->st.st_size, BLOCK_LIMIT), &log.bytes),
		"%s", file->path));
	db_log_parse(&log);
	struct error *first = log.damaged_bytes ? error_corrupt("%s bytes fail their checksums",
								show_count(log.damaged_bytes).text)
						: NULL;

	vec_each(record, &log.records) {
		struct error *err = read_record(timeline, *record, visitor);

		if (first)
			error_free(err);
		else
			first = err;
	}
	return error_wrap(first, "%s", file->path);
}

void db_timeline_read(struct db_timeline *timeline,
		      bool (*is_wanted)(void *context, const struct db_tables *tables),
		      db_timeline_fn *visit, void *context, struct texts *damage)
{
	vec_each(file, &timeline->files)
		error_to_note(
			read_file(timeline, file, (struct visitor){ is_wanted, visit, context }),
			damage);
}

void db_timeline_close(struct db_timeline *timeline)
{
	if (!timeline)
		return;
	files_release(&timeline->files);
	db_symbol_cache_release(&timeline->cache);
	close(timeline->cache.db);
	free(timeline);
}

void db_timeline_check(int db, struct texts *damage, struct texts *files)
{
	struct db_timeline timeline = { .cache.db = db };

	list_files(db, DB_RUN_ALL, &timeline.files);
	vec_each(file, &timeline.files) {
		file->fd = file_open_regular(db, file->path);
		if (error_to_note(read_file(&timeline, file, (struct visitor){ 0 }), damage))
			texts_add(files, "%s", file->path);
		fd_close(&file->fd);
	}
	files_release(&timeline.files);
}
