#include "libdb/format/manifest.h"

#include <stdio.h>
#include <sys/random.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/format/block.h"
#include "libdb/format/columns.h"

#define LARGEST_MANIFEST (64 << 20)

static const struct column epoch_columns[] = {
	COLUMN(struct db_epoch, number, 0),	COLUMN(struct db_epoch, run, 0),
	COLUMN(struct db_epoch, marks, 0),	COLUMN(struct db_epoch, start, 0),
	COLUMN(struct db_epoch, end, 0),	COLUMN(struct db_epoch, bytes, 0),
	COLUMN(struct db_epoch, samples, 0),	COLUMN(struct db_epoch, first_slice, 0),
	COLUMN(struct db_epoch, last_slice, 0), COLUMN(struct db_epoch, level, 0),
};

static struct error *too_new(struct error *err)
{
	return error_remedy(err,
			    "it was left as it is; use the Everprof that wrote it, or a later one");
}

static struct error *decode(struct cursor *file, struct db_manifest *out)
{
	scoped(buf_release) struct buf scratch = { 0 };
	struct cursor c;

	cursor_take(file, DB_MAGIC_SIZE);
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

	return err && err->kind == ERROR_CORRUPT ? error_remedy(err, DB_REBUILD) : err;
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
	buf_put(&file, DB_MAGIC, DB_MAGIC_SIZE);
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

struct db_manifest db_manifest_without_epochs(const struct db_manifest *manifest)
{
	struct db_manifest copy = *manifest;

	memset(&copy.epochs, 0, sizeof(copy.epochs));
	return copy;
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
