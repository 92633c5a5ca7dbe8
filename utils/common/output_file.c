#include "utils/common/output_file.h"

#include <stdio.h>
#include <sys/stat.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"

static struct error *cannot_write(int errnum, const char *path)
{
	return error_remedy(error_os(errnum, "cannot write %s", path),
			    "give --output a file that you may write");
}

/* Refuses another user's symbolic link. Under sudo, anyone who can write to the directory could
 * otherwise choose which file gets overwritten. */
static struct error *check_link(const char *path)
{
	struct stat st;

	if (lstat(path, &st) != 0 || !S_ISLNK(st.st_mode) || !st.st_uid || st.st_uid == geteuid())
		return NULL;
	return error_remedy(error_failed("%s is another user's symbolic link", path),
			    "remove it, or name the file that it leads to");
}

/* Returns the path of the file to replace by renaming, which the caller frees, or NULL if the
 * output must be written in place. Links such as /dev/stdout lead to a file that is already open,
 * so that file is not replaced. */
static char *replaceable(const char *path)
{
	struct stat st;

	if (lstat(path, &st) != 0 || S_ISREG(st.st_mode))
		return estrdup(path);
	if (text_after(path, "/dev/") || text_after(path, "/proc/"))
		return NULL;
	return stat(path, &st) == 0 && S_ISREG(st.st_mode) ? realpath(path, NULL) : NULL;
}

struct error *output_file_open(const char *path, struct output_file *out)
{
	TRY(streq(path, "-") ? NULL : check_link(path));
	if (streq(path, "-")) {
		out->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	} else if ((out->path = replaceable(path))) {
		out->draft = eformat("%s.%d.part", out->path, getpid());
		out->fd = open(out->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
	} else {
		out->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, FILE_MODE);
	}
	return out->fd < 0 ? cannot_write(errno, path) : NULL;
}

struct error *output_file_commit(struct output_file *file)
{
	if (file->draft && (fsync(file->fd) != 0 || rename(file->draft, file->path) != 0))
		return cannot_write(errno, file->path);
	fd_close(&file->fd);
	return NULL;
}

void output_file_discard(struct output_file *file)
{
	if (file->draft && file->fd >= 0)
		unlink(file->draft);
	fd_close(&file->fd);
	free(TAKE(file->path));
	free(TAKE(file->draft));
}

struct error *output_file_write(const char *path, const struct buf *bytes)
{
	scoped(output_file_discard) struct output_file file = { .fd = -1 };

	TRY(output_file_open(path, &file));
	TRY(error_wrap(fd_write_all(file.fd, bytes->data, bytes->len), "%s", path));
	return output_file_commit(&file);
}

struct error *output_file_open_in_place(const char *path, const char *option, int *out)
{
	TRY(path ? check_link(path) : NULL);
	if (path && (*out = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) < 0)
		return error_remedy(error_os(errno, "cannot write %s", path),
				    "give %s another file", option);
	return NULL;
}
