#include "pp/symbolize/find_binary.h"

#include <fcntl.h>
#include <unistd.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/images/copies.h"
#include "libimage/digest.h"

/* Returns `candidate` if its content has that image id. Otherwise closes it and returns -1. */
static int if_same(int candidate, const char *id)
{
	scoped(fd_close) int fd = candidate;
	char found[IMAGE_ID_TEXT];

	if (fd < 0 || failed(image_id_of_file(fd, found)) || !text_after(id, found))
		return -1;
	return fd_take(&fd);
}

static int open_database(const struct profile *profile)
{
	return open(profile->query->selection.directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int find_kept_copy(const struct profile *profile, const struct db_image *image, const char *name)
{
	scoped(fd_close) int db = open_database(profile);

	return db < 0 || !image->id ? -1 : db_copy_open(db, profile_text(profile, image->id), name);
}

bool has_kept_copy(const struct profile *profile, const struct db_image *image, const char *name)
{
	scoped(fd_close) int db = open_database(profile);

	return image->id && db_copy_exists(db, profile_text(profile, image->id), name);
}

bool kept_copy_is_shared(const struct profile *profile, const struct db_image *image,
			 const char *name)
{
	scoped(fd_close) int db = open_database(profile);

	return db_copy_is_shared(db, profile_text(profile, image->id), name);
}

bool binary_belongs_to(const struct profile *profile, const struct db_image *image, uid_t user)
{
	scoped(fd_close) int fd = file_open_regular(AT_FDCWD, profile_text(profile, image->path));
	struct stat st;

	if (fd < 0 || fstat(fd, &st) != 0 || st.st_uid != user)
		return false;
	fd = if_same(fd, profile_text(profile, image->id));
	return fd >= 0;
}

int find_binary(const struct profile *profile, const struct db_image *image)
{
	const char *path = profile_text(profile, image->path);
	const char *id = profile_text(profile, image->id);
	scoped(texts_release) struct texts paths = { 0 };
	int fd = -1;

	/* A JIT image grows while its process runs, so its id is not a hash of its content. */
	if (image->kind == DB_IMAGE_JIT)
		return find_kept_copy(profile, image, DB_COPY_BINARY);
	if (*path == '/')
		texts_add(&paths, "%s", path);
	vec_each(dir, &profile->query->debug_dirs) {
		texts_add(&paths, "%s%s", *dir, path);
		texts_add(&paths, "%s/%s", *dir, path_base(path));
	}
	for (size_t i = 0; i < paths.len && fd < 0; i++)
		fd = if_same(file_open_regular(AT_FDCWD, paths.at[i]), id);
	return fd >= 0 ? fd : if_same(find_kept_copy(profile, image, DB_COPY_BINARY), id);
}
