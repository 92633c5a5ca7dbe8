#include "utils/destination.h"

#include <stdio.h>
#include <sys/stat.h>

#include "libbase/file.h"

static struct error *cannot_write(int errnum, const char *path)
{
	return error_remedy(error_os(errnum, "cannot write %s", path),
			    "give --output a file that you may write");
}

struct error *destination_open(const char *path, struct destination *out)
{
	struct stat st;

	if (streq(path, "-")) {
		out->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	} else if (lstat(path, &st) == 0 && !S_ISREG(st.st_mode)) {
		out->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, FILE_MODE);
	} else {
		out->path = estrdup(path);
		out->draft = eformat("%s.%d.part", path, getpid());
		out->fd = open(out->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
	}
	return out->fd < 0 ? cannot_write(errno, path) : NULL;
}

struct error *destination_commit(struct destination *file)
{
	if (file->draft && (fsync(file->fd) != 0 || rename(file->draft, file->path) != 0))
		return cannot_write(errno, file->path);
	fd_close(&file->fd);
	return NULL;
}

void destination_discard(struct destination *file)
{
	if (file->draft && file->fd >= 0)
		unlink(file->draft);
	fd_close(&file->fd);
	free(TAKE(file->path));
	free(TAKE(file->draft));
}
