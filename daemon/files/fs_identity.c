#include "daemon/files/fs_identity.h"

#include <linux/magic.h>
#include <pthread.h>
#include <sys/inotify.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "libbase/os/file.h"

/* Root may have as few as 8,192 inotify watches for all its programs. */
#define MAX_WATCHES 1024

#ifndef STATX_MNT_ID_UNIQUE
#define STATX_MNT_ID_UNIQUE 0x4000U
#endif

static uint64_t mount_in(const struct statx *stx)
{
#ifdef STATX_MNT_ID
	return stx->stx_mask & STATX_MNT_ID_UNIQUE ? stx->stx_mnt_id : 0;
#else
	(void)stx;
	return 0;
#endif
}

uint64_t fs_unique_mount_id(int fd)
{
	struct statx stx;

	return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID_UNIQUE, &stx) == 0
		       ? mount_in(&stx)
		       : 0;
}

/* Identifies an in-memory inode by an inotify watch. A watch stays with its inode until the file
 * system is unmounted, and does not keep it mounted. Adding the watch again returns the same
 * number, and any other inode gets a new number. If no watch can be added, the number is new each
 * time, and the file is read again. */
static uint64_t watch_number(const char *path)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct watches {
		int fd;
		uint64_t users, serial;
	} * current;
	static uint64_t serials;

	pthread_mutex_lock(&lock);
	if (!current) {
		current = ecalloc(1, sizeof(*current));
		*current = (struct watches){ inotify_init1(IN_CLOEXEC), 0, ++serials };
	}
	struct watches *watches = current;

	watches->users++;
	pthread_mutex_unlock(&lock);
	int watch = inotify_add_watch(watches->fd, path, IN_DELETE_SELF); /* it may block */

	pthread_mutex_lock(&lock);
	uint64_t number = watch < 0 ? ++serials << 32 : watches->serial << 32 | (uint64_t)watch;

	if (watches == current && (watch > MAX_WATCHES || watches->fd < 0))
		current = NULL;
	if (!--watches->users && watches != current) {
		fd_close(&watches->fd);
		free(watches);
	}
	pthread_mutex_unlock(&lock);
	return number;
}

uint64_t fs_mount_id_of(int fd, const struct stat *st)
{
	if (st->st_ctim.tv_nsec)
		return 0;
	scoped(free_pointer) char *path = eformat("/proc/self/fd/%d", fd);

	return fs_unique_mount_id(fd) ?: watch_number(path);
}

static bool has_type(int fd, uint32_t type)
{
	struct statfs fs;

	return fstatfs(fd, &fs) == 0 && (uint32_t)fs.f_type == type;
}

bool fs_repeats_inodes(int fd)
{
	return has_type(fd, BTRFS_SUPER_MAGIC);
}

bool fs_is_overlay(int fd)
{
	return has_type(fd, OVERLAYFS_SUPER_MAGIC);
}

bool fs_is_local(int fd, const struct stat *st)
{
	return major(st->st_dev) ? !has_type(fd, FUSE_SUPER_MAGIC)
				 : has_type(fd, TMPFS_MAGIC) || fs_is_overlay(fd);
}

/* Leaves `mount_id` 0 where the kernel has no unique one. */
static bool stat_at(int dir, const char *path, int flags, struct stat *st, uint64_t *mount_id)
{
	const unsigned wanted = STATX_TYPE | STATX_INO | STATX_SIZE | STATX_CTIME;
	struct statx stx;

	if (statx(dir, path, flags, wanted | STATX_MNT_ID_UNIQUE, &stx) != 0 ||
	    (stx.stx_mask & wanted) != wanted || !S_ISREG(stx.stx_mode))
		return false;
	*st = (struct stat){ .st_dev = makedev(stx.stx_dev_major, stx.stx_dev_minor),
			     .st_ino = stx.stx_ino,
			     .st_size = (off_t)stx.stx_size,
			     .st_ctim = { stx.stx_ctime.tv_sec, stx.stx_ctime.tv_nsec } };
	*mount_id = st->st_ctim.tv_nsec ? 0 : mount_in(&stx);
	return true;
}

bool fs_stat(const char *path, struct stat *st, uint64_t *mount_id)
{
	if (!stat_at(AT_FDCWD, path, AT_NO_AUTOMOUNT, st, mount_id))
		return false;
	if (!st->st_ctim.tv_nsec && !*mount_id)
		*mount_id = watch_number(path);
	return true;
}

bool fs_stat_cached(int fd, struct stat *st, uint64_t *mount_id)
{
	return stat_at(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, st, mount_id) &&
	       (st->st_ctim.tv_nsec || *mount_id);
}
