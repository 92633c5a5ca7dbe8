#include "libdb/quota.h"

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/images/images.h"

/* For what is written without a claim: a second manifest, and new directories. */
#define RESERVE (96 << 10)
#define MAX_HEADROOM (160 << 20)

struct error *db_quota_claim(struct db_quota *quota, uint64_t bytes)
{
	pthread_mutex_lock(&quota->lock);
	uint64_t cap = quota->cap;
	bool fits = !cap || quota->used + bytes + RESERVE + cap / 1024 <= cap;

	quota->used += fits ? bytes : 0;
	quota->claimed += fits ? bytes : 0;
	pthread_mutex_unlock(&quota->lock);
	if (fits)
		return NULL;
	struct error *err = error_failed("the cap of %s leaves no room", show_bytes(cap).text);

	err->errnum = DB_OVER_CAP;
	return error_remedy(err, "raise --max-size");
}

void db_quota_settle(struct db_quota *quota, uint64_t bytes, bool written)
{
	pthread_mutex_lock(&quota->lock);
	quota->claimed -= bytes;
	quota->used -= written ? 0 : bytes;
	pthread_mutex_unlock(&quota->lock);
}

struct error *db_quota_create(struct db_quota *quota, int dir, const char *name,
			      const struct buf *bytes)
{
	uint64_t size = db_disk_size(bytes->len) + DIRECTORY_ENTRY;

	TRY(db_quota_claim(quota, size));
	struct error *err = file_create(dir, name, bytes);

	db_quota_settle(quota, size, !err);
	return err;
}

/* Epochs never change, so the manifest's word on them saves looking at most files. */
static uint64_t size_of_epochs(int db, const struct db_manifest *manifest)
{
	scoped(texts_release) struct texts names = { 0 };
	scoped(fd_close) int dir = -1;
	struct stat st;

	if (failed(dir_open(db, "epochs", &dir)) || failed(dir_list(dir, &names)) ||
	    fstat(dir, &st) != 0)
		return tree_size(db, "epochs");
	uint64_t size = db_disk_size((uint64_t)st.st_size);

	vec_each(name, &names) {
		const struct db_epoch *epoch =
			db_manifest_find(manifest, strtoull(*name, NULL, 10));

		size += epoch ? epoch->bytes : tree_size(dir, *name);
	}
	return size;
}

void db_quota_measure(struct db_quota *quota, const struct db_manifest *manifest)
{
	scoped(texts_release) struct texts names = { 0 };
	uint64_t size = db_disk_size(1);

	if (failed(dir_list(quota->dir, &names)))
		return;
	pthread_mutex_lock(&quota->images_lock);
	pthread_mutex_lock(&quota->lock);
	struct db_image_size images = db_images_measure(quota->dir);

	quota->images_used = images.rest;
	quota->copies_used = images.copies;
	vec_each(name, &names) {
		if (streq(*name, "epochs"))
			size += size_of_epochs(quota->dir, manifest);
		else
			size += streq(*name, "images") ? images.rest + images.copies
						       : tree_size(quota->dir, *name);
	}
	quota->used = size + quota->claimed;
	pthread_mutex_unlock(&quota->lock);
	pthread_mutex_unlock(&quota->images_lock);
}

uint64_t db_quota_used(struct db_quota *quota)
{
	pthread_mutex_lock(&quota->lock);
	uint64_t used = quota->used;

	pthread_mutex_unlock(&quota->lock);
	return used;
}

uint64_t db_quota_part(struct db_quota *quota, uint64_t divisor, uint64_t max)
{
	pthread_mutex_lock(&quota->lock);
	uint64_t segment = quota->cap ? MIN(quota->cap / divisor, max) : max;

	pthread_mutex_unlock(&quota->lock);
	return segment;
}

uint64_t db_quota_soft_limit(struct db_quota *quota)
{
	return db_quota_part(quota, 1, UINT64_MAX) - db_quota_part(quota, 3, MAX_HEADROOM);
}

void db_quota_count_copies(struct db_quota *quota, int64_t change)
{
	change = MAX(change, -(int64_t)quota->copies_used);
	quota->copies_used += (uint64_t)change;
	pthread_mutex_lock(&quota->lock);
	quota->used += (uint64_t)change;
	pthread_mutex_unlock(&quota->lock);
}
