#include "daemon/sources/script/source_file.h"

#include <elf.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "daemon/files/find_file.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libdb/images/copies.h"
#include "libdb/images/images.h"

#define LARGEST_SOURCE (8 << 20)

/* A process may give any path as that of its code. */
static bool is_readable_by(const struct stat *st, const struct script_owner *owner)
{
	return !owner->uid || (st->st_mode & (st->st_uid == owner->uid	 ? S_IRUSR
					      : st->st_gid == owner->gid ? S_IRGRP
									 : S_IROTH));
}

/* Reading one of the kernel's own files may block, or change something. */
static bool is_plain_file(int path, const struct stat *st)
{
	struct statfs fs;

	return S_ISREG(st->st_mode) && st->st_size && st->st_size <= LARGEST_SOURCE &&
	       fstatfs(path, &fs) == 0 &&
	       (fs.f_blocks || fs.f_type == TMPFS_MAGIC || fs.f_type == RAMFS_MAGIC);
}

static bool is_text(int fd)
{
	char start[64];
	ssize_t size = pread(fd, start, sizeof(start), 0);

	return size > 0 && !memchr(start, 0, (size_t)size) && *start != ELFMAG0;
}

bool source_file_keep(struct db_copy_lru *copy_lru, struct id_cache *id_cache,
		      const struct mapped_file *source, char id[IMAGE_ID_TEXT], bool *is_newer)
{
	struct db_quota *db = db_copy_lru_quota(copy_lru);
	scoped(fd_close) int path = find_named_file(source);
	struct stat st;

	if (path < 0 || fstat(path, &st) != 0 || !is_plain_file(path, &st) ||
	    !is_readable_by(&st, &source->script))
		return false;
	scoped(fd_close) int fd = file_reopen(path);

	if (fd < 0 || !is_text(fd) || failed(id_cache_id_of_file(id_cache, fd, &st, id)) ||
	    !file_is_unchanged(fd, &st))
		return false;
	*is_newer = timespec_ns(st.st_ctim) - clock_wall_offset() > source->born_at;
	db_image_pin(db, id);
	if (!db_copy_exists(db->dir, id, DB_COPY_BINARY))
		db_copy_keep(copy_lru, id, DB_COPY_BINARY, fd, &st, file_is_public(fd));
	else if (file_is_public(fd))
		db_copy_share(db->dir, id, DB_COPY_BINARY);
	return true;
}
