#include "daemon/identify/disk/medium.h"

#include <linux/magic.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "libbase/file.h"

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

uint64_t medium_mount(int fd)
{
	struct statx stx;

	return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID_UNIQUE, &stx) == 0
		       ? mount_in(&stx)
		       : 0;
}

/* Since Linux 5.15, each new disk and each new file behind a loop device gets the next number. */
static uint64_t disk_sequence(dev_t device)
{
	static const char *const names[] = { "diskseq", "../diskseq" /* of a partition */ };

	for (size_t i = 0; major(device) && i < ARRAY_LEN(names); i++) {
		scoped(buf_release) struct buf text = { 0 };
		scoped(free_pointer) char *path =
			eformat("/sys/dev/block/%u:%u/%s", major(device), minor(device), names[i]);

		if (!failed(file_read(AT_FDCWD, path, 4096, &text)))
			return strtoull(buf_text(&text), NULL, 10);
	}
	return 0;
}

uint64_t medium_of(int fd, const struct stat *st)
{
	return st->st_ctim.tv_nsec ? 0 : medium_mount(fd) ?: disk_sequence(st->st_dev);
}

bool medium_repeats_inodes(int fd)
{
	struct statfs fs;

	return fstatfs(fd, &fs) == 0 && fs.f_type == BTRFS_SUPER_MAGIC;
}

bool medium_stat(const char *path, struct stat *st, uint64_t *medium)
{
	const unsigned wanted = STATX_TYPE | STATX_INO | STATX_SIZE | STATX_CTIME;
	struct statx stx;

	if (statx(AT_FDCWD, path, AT_NO_AUTOMOUNT, wanted | STATX_MNT_ID_UNIQUE, &stx) != 0 ||
	    (stx.stx_mask & wanted) != wanted || !S_ISREG(stx.stx_mode))
		return false;
	*st = (struct stat){ .st_dev = makedev(stx.stx_dev_major, stx.stx_dev_minor),
			     .st_ino = stx.stx_ino,
			     .st_size = (off_t)stx.stx_size,
			     .st_ctim = { stx.stx_ctime.tv_sec, stx.stx_ctime.tv_nsec } };
	*medium = st->st_ctim.tv_nsec ? 0 : mount_in(&stx) ?: disk_sequence(st->st_dev);
	return true;
}
