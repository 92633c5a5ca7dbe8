#include "libdb/manifest.h"

#include <stdio.h>
#include <sys/random.h>

#include "libbase/file.h"
#include "libbase/text.h"
#include "libdb/block.h"
#include "libdb/columns.h"

#define MAGIC "EVERPROF"
#define MAGIC_SIZE 8
#define REBUILD "'everprof check --repair' rebuilds it"
#define LARGEST_MANIFEST (64 << 20)

static const struct column epoch_columns[] = {
	COLUMN(struct db_epoch, number, 0),	COLUMN(struct db_epoch, run, 0),
	COLUMN(struct db_epoch, marks, 0),	COLUMN(struct db_epoch, start, 0),
	COLUMN(struct db_epoch, end, 0),	COLUMN(struct db_epoch, bytes, 0),
	COLUMN(struct db_epoch, samples, 0),	COLUMN(struct db_epoch, first_slice, 0),
	COLUMN(struct db_epoch, last_slice, 0), COLUMN(struct db_epoch, level, 0),
};

static struct error *explain_access(int errnum, const char *path)
{
	if (errnum == ENOENT)
		return error_remedy(
			error_failed("there is no database at %s", path),
			"name one with --db, or make one with 'everprof start' or 'everprof record'");
	if (errnum == ENOTDIR)
		return error_remedy(
			error_failed("%s is not an Everprof database", path),
			"give --db a database's directory; an archive can only be read");
	struct error *err = error_os(errnum, "cannot open the database %s", path);

	if (errnum == EACCES)
		return error_remedy(err, "only its owner and its group may use it; try sudo");
	return err;
}

struct error *db_open_directory(const char *path, int *out)
{
	scoped(fd_close) int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	scoped(buf_release) struct buf magic = { 0 };

	if (dir < 0) {
		int errnum = errno;
		struct error *err = explain_access(errnum, path);

		err->errnum = errnum;
		return err;
	}
	scoped(fd_close) int manifest = file_open_regular(dir, DB_MANIFEST);

	if (manifest < 0 && errno == EACCES)
		return explain_access(errno, path);
	bool is_ours = manifest >= 0 && !failed(fd_read_at(manifest, 0, MAGIC_SIZE, &magic)) &&
		       memcmp(magic.data, MAGIC, MAGIC_SIZE) == 0;

	if (!is_ours && faccessat(dir, "lock", F_OK, 0) == 0 &&
	    faccessat(dir, "epochs", F_OK, 0) == 0)
		return error_remedy(error_corrupt("%s has lost its " DB_MANIFEST, path), REBUILD);
	if (!is_ours)
		return error_remedy(
			error_corrupt("%s is not an Everprof database: it has no " DB_MANIFEST
				      " of ours",
				      path),
			"check the path given to --db; a new database needs a new or empty directory");
	*out = fd_take(&dir);
	return NULL;
}

static struct error *too_new(struct error *err)
{
	return error_remedy(err,
			    "it was left as it is; use the Everprof that wrote it, or a later one");
}

static struct error *decode(struct cursor *file, struct db_manifest *out)
{
	scoped(buf_release) struct buf scratch = { 0 };
	struct cursor c;

	cursor_take(file, MAGIC_SIZE);
	uint32_t format = cursor_le32(file);

	if (format > DB_FORMAT)
		return too_new(error_failed(
			"the database has format %u, and this Everprof knows formats up to %u",
			format, DB_FORMAT));
	TRY(error_wrap(block_get(file, &scratch, &c), DB_MANIFEST " is damaged"));
	if (cursor_varint(&c))
		return too_new(error_failed("the database uses features that this Everprof lacks"));
	out->compatible = cursor_varint(&c);
	cursor_copy(&c, out->id, sizeof(out->id));
	snprintf(out->host, sizeof(out->host), "%s", cursor_string(&c));
	out->log = cursor_varint(&c);
	out->log_run = cursor_index(&c, INT32_MAX);
	out->last_run = cursor_index(&c, INT32_MAX);
	out->next_number = cursor_varint(&c);
	out->next_slice = cursor_varint(&c);
	out->limits.keep = (int64_t)cursor_varint(&c);
	out->limits.keep_detail = (int64_t)cursor_varint(&c);
	out->limits.max_size = cursor_varint(&c);
	columns_decode_vec(&out->epochs, LAYOUT(struct db_epoch, epoch_columns), &c, NULL);
	return cursor_check(&c, DB_MANIFEST);
}

struct error *db_manifest_read(int dir, struct db_manifest *out)
{
	scoped(buf_release) struct buf bytes = { 0 };

	db_manifest_release(out);
	TRY(file_read(dir, DB_MANIFEST, LARGEST_MANIFEST, &bytes));
	struct cursor file = cursor_of(&bytes);

	struct error *err = decode(&file, out);

	return err && err->kind == ERROR_CORRUPT ? error_remedy(err, REBUILD) : err;
}

struct error *db_manifest_write(int dir, const struct db_manifest *manifest)
{
	scoped(buf_release) struct buf payload = { 0 };
	scoped(buf_release) struct buf file = { 0 };

	buf_varint(&payload, 0); /* incompatible features */
	buf_varint(&payload, manifest->compatible);
	buf_put(&payload, manifest->id, sizeof(manifest->id));
	buf_string(&payload, manifest->host);
	buf_varint(&payload, manifest->log);
	buf_varint(&payload, manifest->log_run);
	buf_varint(&payload, manifest->last_run);
	buf_varint(&payload, manifest->next_number);
	buf_varint(&payload, manifest->next_slice);
	buf_varint(&payload, (uint64_t)manifest->limits.keep);
	buf_varint(&payload, (uint64_t)manifest->limits.keep_detail);
	buf_varint(&payload, manifest->limits.max_size);
	columns_encode(LAYOUT(struct db_epoch, epoch_columns), manifest->epochs.at,
		       manifest->epochs.len, &payload);
	buf_put(&file, MAGIC, MAGIC_SIZE);
	buf_le32(&file, DB_FORMAT);
	block_put(&file, &payload, BLOCK_PLAIN);
	return file_replace(dir, DB_MANIFEST, &file);
}

struct error *db_manifest_identify(struct db_manifest *manifest)
{
	if (getrandom(manifest->id, sizeof(manifest->id), 0) != sizeof(manifest->id))
		return error_os(errno, "cannot draw an id");
	gethostname(manifest->host, sizeof(manifest->host) - 1);
	return NULL;
}

struct db_manifest db_manifest_copy(const struct db_manifest *manifest)
{
	struct db_manifest copy = *manifest;

	memset(&copy.epochs, 0, sizeof(copy.epochs));
	vec_each(epoch, &manifest->epochs)
		vec_add(&copy.epochs, *epoch);
	return copy;
}

const struct db_epoch *db_manifest_find(const struct db_manifest *manifest, uint64_t number)
{
	vec_each(epoch, &manifest->epochs) {
		if (epoch->number == number)
			return epoch;
	}
	return NULL;
}

void db_manifest_release(struct db_manifest *manifest)
{
	vec_release(&manifest->epochs);
}

static struct db_path numbered(const char *directory, uint64_t number)
{
	struct db_path path;

	snprintf(path.text, sizeof(path.text), "%s/%" PRIu64, directory, number);
	return path;
}

struct db_path db_epoch_path(uint64_t number)
{
	return numbered("epochs", number);
}

struct db_path db_log_path(uint64_t number)
{
	return numbered("log", number);
}
