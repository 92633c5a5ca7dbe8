#include "libdb/write/measure.h"

#include "libbase/os/file.h"
#include "libdb/images/images.h"

/* Epochs never change, so their sizes in the manifest save looking at most files. */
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

void db_measure(struct db_quota *quota, const struct db_manifest *manifest)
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
