#include "libdb/quota.h"

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/images/images.h"

/* For what is written without a claim: a second manifest, and new directories. */
#define RESERVE (96 << 10)
#define MOST_HEADROOM (160 << 20)

struct error *db_space_claim(struct db_space *space, uint64_t bytes)
{
	pthread_mutex_lock(&space->lock);
	uint64_t cap = space->cap;
	bool fits = !cap || space->used + bytes + RESERVE + cap / 1024 <= cap;

	space->used += fits ? bytes : 0;
	space->claimed += fits ? bytes : 0;
	pthread_mutex_unlock(&space->lock);
	if (fits)
		return NULL;
	struct error *err = error_failed("the cap of %s leaves no room", show_bytes(cap).text);

	err->errnum = DB_OVER_CAP;
	return error_remedy(err, "raise --max-size");
}

void db_space_settle(struct db_space *space, uint64_t bytes, bool written)
{
	pthread_mutex_lock(&space->lock);
	space->claimed -= bytes;
	space->used -= written ? 0 : bytes;
	pthread_mutex_unlock(&space->lock);
}

struct error *db_space_create(struct db_space *space, int dir, const char *name,
			      const struct buf *bytes)
{
	uint64_t size = db_disk_size(bytes->len) + DIRECTORY_ENTRY;

	TRY(db_space_claim(space, size));
	struct error *err = file_create(dir, name, bytes);

	db_space_settle(space, size, !err);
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

void db_space_measure(struct db_space *space, const struct db_manifest *manifest)
{
	scoped(texts_release) struct texts names = { 0 };
	uint64_t size = db_disk_size(1);

	if (failed(dir_list(space->dir, &names)))
		return;
	pthread_mutex_lock(&space->images_lock);
	pthread_mutex_lock(&space->lock);
	struct db_image_size images = db_images_measure(space->dir);

	space->images_used = images.rest;
	space->copies_used = images.copies;
	vec_each(name, &names) {
		if (streq(*name, "epochs"))
			size += size_of_epochs(space->dir, manifest);
		else
			size += streq(*name, "images") ? images.rest + images.copies
						       : tree_size(space->dir, *name);
	}
	space->used = size + space->claimed;
	pthread_mutex_unlock(&space->lock);
	pthread_mutex_unlock(&space->images_lock);
}

uint64_t db_space_used(struct db_space *space)
{
	pthread_mutex_lock(&space->lock);
	uint64_t used = space->used;

	pthread_mutex_unlock(&space->lock);
	return used;
}

uint64_t db_space_part(struct db_space *space, uint64_t divisor, uint64_t most)
{
	pthread_mutex_lock(&space->lock);
	uint64_t part = space->cap ? MIN(space->cap / divisor, most) : most;

	pthread_mutex_unlock(&space->lock);
	return part;
}

uint64_t db_space_comfort(struct db_space *space)
{
	return db_space_part(space, 1, UINT64_MAX) - db_space_part(space, 3, MOST_HEADROOM);
}

void db_space_count_copies(struct db_space *space, int64_t change)
{
	change = MAX(change, -(int64_t)space->copies_used);
	space->copies_used += (uint64_t)change;
	pthread_mutex_lock(&space->lock);
	space->used += (uint64_t)change;
	pthread_mutex_unlock(&space->lock);
}
