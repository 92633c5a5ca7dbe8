#include "daemon/files/fs_identity.h"

#include <linux/magic.h>
#include <pthread.h>
#include <sys/inotify.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "libbase/os/file.h"

/* Root may have as few as 8,192 inotify watches for all its programs. */
#define MAX_WATCHES 1024

/* The kernel's struct statx. Older C libraries lack it, or its mount id, and its name clashes with
 * those that have it. */
struct kernel_stat {
	uint32_t mask, block_size;
	uint64_t attributes;
	uint32_t links, user, group;
	uint16_t mode;
	uint64_t inode, size, blocks, known_attributes;
	struct {
		int64_t seconds;
		uint32_t nanoseconds, unused;
	} accessed, born, changed, modified;
	uint32_t special_major, special_minor, device_major, device_minor;
	uint64_t mount_id, unused[13];
};
_Static_assert(sizeof(struct kernel_stat) == 256, "the kernel writes this much");

enum {
	WANT_TYPE = 0x1,
	WANT_CTIME = 0x80,
	WANT_INODE = 0x100,
	WANT_SIZE = 0x200,
	WANT_UNIQUE_MOUNT = 0x4000
};

static bool ask_kernel(int dir, const char *path, int flags, unsigned wanted,
		       struct kernel_stat *out)
{
	return syscall(SYS_statx, dir, path, flags, wanted | WANT_UNIQUE_MOUNT, out) == 0 &&
	       (out->mask & wanted) == wanted;
}

uint64_t fs_unique_mount_id(int fd)
{
	struct kernel_stat found;

	return ask_kernel(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, WANT_UNIQUE_MOUNT, &found)
		       ? found.mount_id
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
	struct kernel_stat found;

	if (!ask_kernel(dir, path, flags, WANT_TYPE | WANT_INODE | WANT_SIZE | WANT_CTIME,
			&found) ||
	    !S_ISREG(found.mode))
		return false;
	*st = (struct stat){ .st_dev = makedev(found.device_major, found.device_minor),
			     .st_ino = found.inode,
			     .st_size = (off_t)found.size,
			     .st_ctim = { found.changed.seconds, found.changed.nanoseconds } };
	*mount_id = !st->st_ctim.tv_nsec && found.mask & WANT_UNIQUE_MOUNT ? found.mount_id : 0;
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
