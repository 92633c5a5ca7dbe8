#include "daemon/files/text_file.h"

#include <ctype.h>
#include <elf.h>
#include <linux/magic.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "daemon/files/find_file.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"

#define LARGEST_SOURCE (16 << 20)
#define MAX_GROUPS 64

/* Returns how many supplementary groups the process has; none if it has gone. */
static size_t groups_of(uint32_t pid, gid_t groups[MAX_GROUPS])
{
	scoped(free_pointer) char *name = eformat("/proc/%u/status", pid);
	scoped(buf_release) struct buf text = { 0 };
	size_t count = 0;

	error_free(file_read(AT_FDCWD, name, 1 << 20, &text));
	char *rest = strstr(buf_text(&text), "\nGroups:");

	for (rest = rest ? rest + strlen("\nGroups:\t") : NULL;
	     rest && isdigit((unsigned char)*rest) && count < MAX_GROUPS; rest++)
		groups[count++] = (gid_t)strtoul(rest, &rest, 10);
	return count;
}

/* Reading one of the kernel's own files may block, or change something. */
static bool is_plain_file(int path, const struct stat *st)
{
	struct statfs fs;

	return S_ISREG(st->st_mode) && st->st_size && fstatfs(path, &fs) == 0 &&
	       (fs.f_blocks || fs.f_type == TMPFS_MAGIC || fs.f_type == RAMFS_MAGIC);
}

static int open_plain(int start, const char *name, struct stat *st)
{
	scoped(fd_close) int path = find_in_root(start, name);

	return path >= 0 && fstat(path, st) == 0 && is_plain_file(path, st) ? file_reopen(path)
									    : -1;
}

/* This thread takes on the user's rights. The raw system calls change no other thread. */
int plain_file_open(int start, const char *path, struct rights rights, struct stat *st)
{
	gid_t theirs[MAX_GROUPS];
	gid_t ours[MAX_GROUPS];

	if (start < 0)
		return -1;
	if (rights.uid == geteuid())
		return open_plain(start, path, st);
	size_t count = groups_of(rights.pid, theirs);
	int own_count = getgroups(MAX_GROUPS, ours);

	if (geteuid() || own_count < 0 || syscall(SYS_setgroups, count, theirs) != 0) {
		scoped(fd_close) int fd = open_plain(start, path, st);

		return fd >= 0 && file_is_public(fd) ? fd_take(&fd) : -1;
	}
	setfsgid(rights.gid);
	setfsuid(rights.uid);
	bool has_changed = (uid_t)setfsuid((uid_t)-1) == rights.uid;
	int allowed = has_changed ? open_plain(start, path, st) : -1;

	setfsuid(0);
	setfsgid(getegid());
	syscall(SYS_setgroups, own_count, ours);
	return allowed;
}

int text_file_open(int start, const char *path, struct rights rights, struct stat *st)
{
	scoped(fd_close) int fd = plain_file_open(start, path, rights, st);
	char first[64];
	ssize_t size =
		fd < 0 || st->st_size > LARGEST_SOURCE ? 0 : pread(fd, first, sizeof(first), 0);

	return size > 0 && !memchr(first, 0, (size_t)size) && *first != ELFMAG0 ? fd_take(&fd) : -1;
}

bool is_own_root(int directory)
{
	struct stat theirs;
	struct stat ours;

	return fstat(directory, &theirs) == 0 && stat("/", &ours) == 0 &&
	       theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}
