#include "daemon/sources/script/source_file.h"

#include <ctype.h>
#include <elf.h>
#include <linux/magic.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "daemon/files/find_file.h"
#include "daemon/files/fs_identity.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/images/copies.h"
#include "libdb/images/images.h"

#define LARGEST_SOURCE (16 << 20)
#define MAX_GROUPS 64

/* Returns how many supplementary groups the process has; none if it has gone. */
static size_t groups_of(const struct mapped_file *source, gid_t groups[MAX_GROUPS])
{
	scoped(free_pointer) char *name =
		eformat("/proc/%u/status", source->candidate_pids[CANDIDATE_PROCESS]);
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

	return S_ISREG(st->st_mode) && st->st_size && st->st_size <= LARGEST_SOURCE &&
	       fstatfs(path, &fs) == 0 &&
	       (fs.f_blocks || fs.f_type == TMPFS_MAGIC || fs.f_type == RAMFS_MAGIC);
}

static int open_plain(int start, const char *name, struct stat *st)
{
	scoped(fd_close) int path = find_in_root(start, name);

	return path >= 0 && fstat(path, st) == 0 && is_plain_file(path, st) ? file_reopen(path)
									    : -1;
}

/* A process may give any path as that of its code, so this thread takes on the process's rights.
 * The raw system calls change no other thread. */
static int open_as_owner(const struct mapped_file *source, int start, struct stat *st)
{
	scoped(fd_close) int fd = start < 0 ? -1 : open_plain(start, source->path, st);
	gid_t theirs[MAX_GROUPS];
	gid_t ours[MAX_GROUPS];

	if (fd < 0 || source->script.uid == geteuid())
		return fd_take(&fd);
	size_t count = groups_of(source, theirs);
	int own_count = getgroups(MAX_GROUPS, ours);

	if (geteuid() || own_count < 0 || syscall(SYS_setgroups, count, theirs) != 0)
		return file_is_public(fd) ? fd_take(&fd) : -1;
	setfsgid(source->script.gid);
	setfsuid(source->script.uid);
	bool has_changed = (uid_t)setfsuid((uid_t)-1) == source->script.uid;
	int allowed = has_changed ? open_plain(start, source->path, st) : -1;

	setfsuid(0);
	setfsgid(getegid());
	syscall(SYS_setgroups, own_count, ours);
	return allowed;
}

static bool is_text(int fd)
{
	char start[64];
	ssize_t size = pread(fd, start, sizeof(start), 0);

	return size > 0 && !memchr(start, 0, (size_t)size) && *start != ELFMAG0;
}

/* A text that the process still has shows whether the file is what it loaded. */
static bool has_lines_of(const struct mapped_file *source, int fd, struct line_index *lines,
			 bool *is_newer)
{
	scoped(line_index_release) struct line_index of_file = { 0 };

	if (!lines->starts.len)
		return !*is_newer && line_index_of_file(source, fd, lines);
	*is_newer = false;
	return line_index_of_file(source, fd, &of_file) && line_index_equals(lines, &of_file);
}

static bool is_own_root(int directory)
{
	struct stat theirs;
	struct stat ours;

	return fstat(directory, &theirs) == 0 && stat("/", &ours) == 0 &&
	       theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}

bool source_file_keep(struct db_copy_lru *copy_lru, struct id_cache *id_cache,
		      const struct mapped_file *source, struct kept_source *out,
		      struct line_index *lines)
{
	struct db_quota *db = db_copy_lru_quota(copy_lru);
	struct stat *st = &out->st;

	if (source->script.width && !line_index_may_read(source))
		return false;
	if (source->script.width)
		line_index_of_memory(source, lines);
	scoped(fd_close) int start = find_start_of_path(source);
	scoped(fd_close) int fd = open_as_owner(source, start, st);

	if (fd < 0 || !is_text(fd))
		return false;
	out->is_newer = changed_after(st, source->born_at);
	if ((source->script.width && !has_lines_of(source, fd, lines, &out->is_newer)) ||
	    failed(id_cache_id_of_file(id_cache, fd, st, out->id)) || !file_is_unchanged(fd, st))
		return false;
	out->mount_id = fs_mount_id_of(fd, st);
	out->is_in_reach = is_own_root(start) && fs_is_local(fd, st);
	db_image_pin(db, out->id);
	if (!db_copy_exists(db->dir, out->id, DB_COPY_BINARY))
		db_copy_keep(copy_lru, out->id, DB_COPY_BINARY, fd, st, file_is_public(fd));
	else
		db_copy_share(db->dir, out->id, DB_COPY_BINARY, fd);
	return true;
}
