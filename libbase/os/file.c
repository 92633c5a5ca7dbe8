#include "libbase/os/file.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>

void fd_close(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(fd_take(fd));
	errno = saved;
}

bool fd_close_from(int first)
{
	scoped(texts_release) struct texts names = { 0 };

	if (syscall(SYS_close_range, first, ~0U, 0) == 0) /* since Linux 5.9 */
		return true;
	dir_list_sorted(AT_FDCWD, "/proc/self/fd", &names);
	vec_each(name, &names) {
		int fd = (int)strtol(*name, NULL, 10);

		if (fd >= first)
			close(fd);
	}
	return names.len;
}

int file_reopen(int path_fd)
{
	char link[48];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", path_fd);
	/* O_NONBLOCK, because another process's lease would make the open wait. */
	return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int file_open_regular(int dir, const char *path)
{
	scoped(fd_close) int found = openat(dir, path, O_PATH | O_CLOEXEC);
	struct stat st;

	if (found < 0 || fstat(found, &st) != 0)
		return -1;
	if (!S_ISREG(st.st_mode)) {
		errno = S_ISDIR(st.st_mode) ? EISDIR : EINVAL;
		return -1;
	}
	return file_reopen(found);
}

bool file_is_at(const char *path, const struct stat *st)
{
	struct stat found;

	return stat(path, &found) == 0 && found.st_dev == st->st_dev && found.st_ino == st->st_ino;
}

bool file_modes_allow(int fd, uid_t user)
{
	scoped(free_pointer) char *path = file_path(fd);
	struct stat st;

	if (*path != '/' || fstat(fd, &st) != 0 || !file_is_at(path, &st))
		return false;
	for (mode_t need = S_IROTH; *path; need = S_IXOTH) {
		if (stat(path, &st) != 0 || !(st.st_mode & (st.st_uid == user ? need << 6 : need)))
			return false;
		*strrchr(path, '/') = 0;
	}
	return true;
}

struct error *fd_read_all(int fd, size_t limit, struct buf *out)
{
	for (size_t start = out->len;;) {
		uint8_t *room = buf_room(out, 4096);
		ssize_t got = read(fd, room, out->cap - out->len);

		if (got == 0)
			return NULL;
		if (got < 0 && errno != EINTR)
			return error_os(errno, "cannot read");
		out->len += (size_t)MAX(got, 0);
		if (out->len - start > limit)
			return error_corrupt("larger than the limit of %zu bytes", limit);
	}
}

struct error *fd_read_at(int fd, uint64_t offset, size_t len, struct buf *out)
{
	while (len) {
		ssize_t got = pread(fd, buf_room(out, len), len, (off_t)offset);

		if (got == 0)
			return error_corrupt("ends early, at byte %" PRIu64, offset);
		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return error_os(errno, "cannot read");
		out->len += (size_t)got;
		offset += (size_t)got;
		len -= (size_t)got;
	}
	return NULL;
}

struct error *fd_write_all(int fd, const void *data, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t put = write(fd, (const char *)data + done, len - done);

		if (put < 0 && errno != EINTR)
			return error_os(errno, "cannot write");
		done += (size_t)MAX(put, 0);
	}
	return NULL;
}

struct error *fd_sync(int fd)
{
	return fsync(fd) == 0 ? NULL : error_os(errno, "cannot sync");
}

struct error *file_read(int dir, const char *name, size_t limit, struct buf *out)
{
	scoped(fd_close) int fd = openat(dir, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	out->len = 0;
	if (fd < 0)
		return error_os(errno, "cannot open %s", name);
	return error_wrap(fd_read_all(fd, limit, out), "%s", name);
}

bool file_read_start(int dir, const char *name, char *text, size_t size)
{
	scoped(fd_close) int fd = openat(dir, name, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? -1 : read(fd, text, size - 1);

	text[MAX(got, 0)] = 0;
	return got > 0;
}

char *file_first_line(int dir, const char *name)
{
	scoped(buf_release) struct buf text = { 0 };

	if (failed(file_read(dir, name, 1 << 20, &text)))
		return NULL;
	return estrndup(buf_text(&text), strcspn(buf_text(&text), "\n"));
}

struct error *file_create(int dir, const char *name, const struct buf *bytes)
{
	scoped(fd_close) int fd =
		openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);

	if (fd < 0)
		return error_os(errno, "cannot create %s", name);
	struct error *err = fd_write_all(fd, bytes->data, bytes->len);

	if (!err)
		err = fd_sync(fd);
	if (err)
		unlinkat(dir, name, 0);
	return error_wrap(err, "%s", name);
}

struct error *file_replace(int dir, const char *name, const struct buf *bytes)
{
	scoped(free_pointer) char *draft = eformat("%s.new", name);

	unlinkat(dir, draft, 0);
	TRY(file_create(dir, draft, bytes));
	if (renameat(dir, draft, dir, name) != 0)
		return error_os(errno, "cannot replace %s", name);
	return NULL;
}

struct error *dir_open(int dir, const char *name, int *out)
{
	*out = openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return *out >= 0 ? NULL : error_os(errno, "cannot open %s", name);
}

struct error *dir_ensure(int dir, const char *name, int *out)
{
	if (mkdirat(dir, name, DIRECTORY_MODE) != 0 && errno != EEXIST)
		return error_os(errno, "cannot create %s", name);
	return dir_open(dir, name, out);
}

static int make_directories(const char *path, mode_t mode)
{
	scoped(free_pointer) char *parent = estrdup(path);
	char *slash = strrchr(parent, '/');

	if (mkdir(path, mode) == 0 || errno == EEXIST)
		return 0;
	if (errno != ENOENT || !slash || slash == parent)
		return errno;
	*slash = 0;
	int errnum = make_directories(parent, slash[1] ? 0755 : mode);

	return errnum || mkdir(path, mode) == 0 || errno == EEXIST ? errnum : errno;
}

int dir_make_path(const char *path)
{
	return make_directories(path, DIRECTORY_MODE);
}

struct error *dir_list(int dir, struct texts *out)
{
	scoped(fd_close) int fd = -1;

	TRY(dir_open(dir, ".", &fd));
	DIR *stream = fdopendir(fd);

	if (!stream)
		return error_os(errno, "cannot list a directory");
	fd = -1;
	for (;;) {
		errno = 0;
		const struct dirent *entry = readdir(stream);

		if (!entry)
			break;
		if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
			vec_add(out, estrdup(entry->d_name));
	}
	struct error *err = errno ? error_os(errno, "cannot list a directory") : NULL;

	closedir(stream);
	return err;
}

static int by_name(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

void dir_list_sorted(int dir, const char *name, struct texts *out)
{
	scoped(fd_close) int fd = openat(dir, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	scoped(texts_release) struct texts names = { 0 };

	if (fd < 0 || failed(dir_list(fd, &names)))
		return;
	vec_sort(&names, by_name);
	texts_move(out, &names);
}

char *dir_find_any_case(int dir, const char *path, const char *name)
{
	scoped(texts_release) struct texts names = { 0 };

	dir_list_sorted(dir, path, &names);
	vec_each(entry, &names) {
		if (strcasecmp(*entry, name) == 0)
			return eformat("%s/%s", path, *entry);
	}
	return NULL;
}

struct error *tree_remove(int dir, const char *name)
{
	scoped(fd_close) int inner = -1;
	scoped(texts_release) struct texts names = { 0 };

	if (unlinkat(dir, name, 0) == 0 || errno == ENOENT)
		return NULL;
	if (errno != EISDIR)
		return error_os(errno, "cannot remove %s", name);
	TRY(dir_open(dir, name, &inner));
	TRY(dir_list(inner, &names));
	vec_each(child, &names)
		TRY(tree_remove(inner, *child));
	if (unlinkat(dir, name, AT_REMOVEDIR) != 0)
		return error_os(errno, "cannot remove %s", name);
	return NULL;
}

void allow_many_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

uint64_t tree_size(int dir, const char *name)
{
	scoped(fd_close) int inner = -1;
	scoped(texts_release) struct texts names = { 0 };
	struct stat st;

	if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) != 0)
		return 0;
	uint64_t size = MAX((uint64_t)st.st_blocks * 512, (uint64_t)st.st_size);

	if (S_ISDIR(st.st_mode) && !failed(dir_open(dir, name, &inner)))
		error_free(dir_list(inner, &names));
	vec_each(child, &names)
		size += tree_size(inner, *child);
	return size;
}

/* Deleting a file also alters its ctime, so ctime is ignored if the link count has changed. */
bool file_is_unchanged(int fd, const struct stat *before)
{
	struct stat now;

	return fstat(fd, &now) == 0 && now.st_size == before->st_size &&
	       memcmp(&now.st_mtim, &before->st_mtim, sizeof(now.st_mtim)) == 0 &&
	       (now.st_nlink != before->st_nlink ||
		memcmp(&now.st_ctim, &before->st_ctim, sizeof(now.st_ctim)) == 0);
}

char *file_path(int fd)
{
	scoped(free_pointer) char *link = eformat("/proc/self/fd/%d", fd);
	char *path = realpath(link, NULL);

	return path ? path : estrdup("");
}
