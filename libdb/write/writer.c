#include "libdb/write/writer.h"

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/merge/merge.h"
#include "libdb/write/measure.h"

/* Each log reserves this many slice numbers, so that no number is reused, even after a power
 * cut. */
#define SLICES_PER_LOG 4096
#define MAX_NAMELESS_SEALS 3

struct error *db_writer_open(const char *path, bool new_run, struct db_writer *out)
{
	TRY(db_store_open(path, true, &out->store));
	out->run = new_run ? out->store.manifest.last_run + 1 : DB_DAEMON_RUN;
	return NULL;
}

static struct db_limits first_of(struct db_limits a, struct db_limits b)
{
	return (struct db_limits){ a.keep ? a.keep : b.keep,
				   a.keep_detail ? a.keep_detail : b.keep_detail,
				   a.max_size ? a.max_size : b.max_size };
}

struct db_limits db_writer_limit(struct db_writer *writer, struct db_limits asked,
				 struct db_limits defaults)
{
	struct db_store *store = &writer->store;
	struct db_limits *kept = &store->manifest.limits;

	*kept = first_of(asked, *kept); /* the next commit stores them */
	struct db_limits limits = first_of(*kept, defaults);

	db_measure(&store->quota, &store->manifest);
	if (limits.max_size == DB_CAP_BY_MACHINE)
		limits.max_size = db_default_cap(store->dir, db_quota_used(&store->quota));
	store->quota.cap = limits.max_size;
	return limits;
}

void db_writer_close(struct db_writer *writer)
{
	fd_close(&writer->timeline.fd);
	fd_close(&writer->log);
	db_store_close(&writer->store);
}

static struct error *write_record(struct db_writer *writer, struct db_batch *batch)
{
	scoped(buf_release) struct buf record = { 0 };

	db_log_encode(batch, writer->log_durable, &record);
	uint64_t growth =
		db_disk_size(writer->extent.size + record.len) - db_disk_size(writer->extent.size);

	TRY(db_quota_claim(&writer->store.quota, growth));
	struct error *err = fd_write_all(writer->log, record.data, record.len);

	db_quota_settle(&writer->store.quota, growth, !err);
	if (!err) {
		writer->extent.size += record.len;
		return NULL;
	}
	/* A partial record is harmless at the end of a log, but not in its middle. */
	if (ftruncate(writer->log, (off_t)writer->extent.size) != 0)
		fd_close(&writer->log);
	return error_wrap(err, "%s", db_log_path(writer->store.manifest.log).text);
}

/* Whether someone has deleted or moved the live log or the manifest. We still have the contents of
 * both, so a seal restores them. */
static bool has_lost_files(const struct db_writer *writer)
{
	const struct db_store *store = &writer->store;
	struct stat ours;
	struct stat named;

	return faccessat(store->dir, DB_MANIFEST, F_OK, 0) != 0 || fstat(writer->log, &ours) != 0 ||
	       fstatat(store->dir, db_log_path(store->manifest.log).text, &named, 0) != 0 ||
	       named.st_ino != ours.st_ino;
}

struct error *db_append(struct db_writer *writer, struct db_batch *batch)
{
	struct db_slice *slice = batch->tables.slices.at;

	if (writer->log < 0 || has_lost_files(writer) ||
	    db_log_is_full(&writer->extent, &writer->store.quota) ||
	    writer->next_slice == writer->store.manifest.next_slice)
		TRY(db_seal(writer, true));
	slice->first = slice->last = writer->next_slice;
	batch->tables.setups.at[slice->setup].run = writer->run;
	TRY(write_record(writer, batch));
	writer->next_slice++;
	db_log_extend(&writer->extent, &batch->tables);
	return NULL;
}

struct error *db_sync(struct db_writer *writer)
{
	if (writer->timeline.fd >= 0 && failed(fd_sync(writer->timeline.fd)))
		fd_close(&writer->timeline.fd);
	if (writer->log < 0 || writer->log_is_doubtful)
		return db_seal(writer, true);
	TRY(db_store_sync_manifest(&writer->store));
	if (writer->log_marked == writer->extent.size)
		return NULL;
	struct error *err = fd_sync(writer->log);

	if (err) {
		writer->log_is_doubtful = true;
		return error_wrap(err, "%s", db_log_path(writer->store.manifest.log).text);
	}
	/* Lets a reader tell later damage to these records from a torn tail. */
	writer->log_durable = writer->extent.size;
	error_free(write_record(writer, NULL));
	writer->log_marked = writer->extent.size;
	return NULL;
}

struct records {
	struct db_log log;
	struct db_symbol_cache cache;
	struct db_segments segments;
	bool damaged;
};

static void records_release(struct records *records)
{
	db_segments_release(&records->segments);
	db_symbol_cache_release(&records->cache);
	db_log_release(&records->log);
}

static struct error *read_records(const struct db_writer *writer, struct records *out)
{
	const struct db_store *store = &writer->store;
	struct db_path path = db_log_path(store->manifest.log);
	scoped(fd_close) int fd =
		writer->log >= 0 ? fcntl(writer->log, F_DUPFD_CLOEXEC, 0)
				 : openat(store->dir, path.text, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);

	if (fd < 0 || lseek(fd, 0, SEEK_SET) != 0)
		return errno == ENOENT ? NULL : error_os(errno, "cannot open %s", path.text);
	TRY(error_wrap(db_log_read(fd, &out->log), "%s", path.text));
	out->cache.db = store->dir;
	out->damaged = out->log.damaged_bytes > 0;
	vec_each(record, &out->log.records) {
		struct db_segment segment;

		if (failed(db_segment_open_record(*record, store->manifest.log, &out->cache,
						  &segment))) {
			db_segment_release(&segment);
			out->damaged = true;
		} else {
			vec_add(&out->segments, segment);
		}
	}
	return NULL;
}

/* Adds the epoch that holds the live log's records to `next`. */
static struct error *write_epoch(struct db_writer *writer, struct db_manifest *next)
{
	struct db_store *store = &writer->store;
	scoped(records_release) struct records records = { 0 };
	scoped(fd_close) int dir = -1;
	struct db_epoch epoch = { 0 };

	TRY(read_records(writer, &records));
	if (records.damaged)
		TRY(db_store_keep_damaged(store, db_log_path(store->manifest.log).text));
	if (!records.segments.len)
		return NULL;
	TRY(db_store_new_epoch(store, &epoch.number, &dir));
	TRY(error_wrap(db_merge(records.segments.at, records.segments.len,
				&(struct db_plan){ .quota = &store->quota }, dir, &epoch),
		       "%s", db_epoch_path(epoch.number).text));
	/* An epoch keeps its names for good, so fail and retry later if they could not be read.
	 * Give up after a few tries, in case they never can be. */
	if (records.cache.errnum && ++store->nameless_seals < MAX_NAMELESS_SEALS)
		return error_os(records.cache.errnum, "cannot read the names under images/");
	store->nameless_seals = 0;
	vec_add(&next->epochs, epoch);
	return NULL;
}

static struct error *create_log(struct db_store *store, uint64_t *number, int *out)
{
	scoped(fd_close) int dir = -1;

	*number = store->manifest.next_number++;
	struct db_path path = db_log_path(*number);

	TRY(dir_ensure(store->dir, "log", &dir));
	unlinkat(dir, path_base(path.text), 0); /* what a crash left */
	*out = openat(dir, path_base(path.text), O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC,
		      FILE_MODE);
	if (*out < 0)
		return error_os(errno, "cannot create %s", path.text);
	TRY(fd_sync(*out));
	return fd_sync(dir);
}

static struct error *replace_log(struct db_writer *writer, bool go_on)
{
	struct db_store *store = &writer->store;
	scoped(db_manifest_release) struct db_manifest next = db_manifest_copy(&store->manifest);
	scoped(fd_close) int log = -1;
	uint64_t old_log = store->manifest.log;

	if (old_log)
		TRY(write_epoch(writer, &next));
	next.log = 0;
	if (go_on) {
		TRY(create_log(store, &next.log, &log));
		next.log_run = writer->run;
		next.last_run = MAX(next.last_run, writer->run);
		next.next_slice += SLICES_PER_LOG;
	}
	struct error *err = db_store_commit(store, &next);

	if (store->manifest.log != old_log) {
		fd_close(&writer->log);
		writer->log = fd_take(&log);
		writer->extent = (struct db_log_extent){ 0 };
		writer->log_durable = writer->log_marked = 0;
		writer->log_is_doubtful = false;
		writer->next_slice = store->manifest.next_slice - SLICES_PER_LOG;
	}
	return err;
}

struct error *db_seal(struct db_writer *writer, bool go_on)
{
	if (writer->timeline.fd >= 0)
		error_free(fd_sync(writer->timeline.fd));
	struct error *err = replace_log(writer, go_on);

	/* Delete the old log, or after an error the half-written epoch. The next sweep retries on
	 * failure. */
	error_free(db_store_sweep(&writer->store, false));
	return err;
}

struct error *db_writer_reset(struct db_writer *writer)
{
	struct error *err = db_store_reset(&writer->store);

	if (!writer->store.manifest.log) {
		fd_close(&writer->log);
		writer->extent = (struct db_log_extent){ 0 };
	}
	return err;
}

struct error *db_writer_drop_run(struct db_writer *writer, uint32_t run)
{
	struct db_store *store = &writer->store;
	struct db_manifest next = db_manifest_without_epochs(&store->manifest);

	if (next.log_run == run) {
		fd_close(&writer->log);
		next.log = next.log_run = 0;
	}
	vec_each(epoch, &store->manifest.epochs) {
		if (epoch->run != run)
			vec_add(&next.epochs, *epoch);
	}
	if (store->manifest.log_run == run && next.epochs.len)
		next.log_run = next.epochs.at[next.epochs.len - 1].run;
	TRY(db_store_commit(store, &next));
	db_timeline_drop_run(store, run);
	return db_store_sweep(store, false);
}
