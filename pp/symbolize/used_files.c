#include "pp/symbolize/used_files.h"

#include <unistd.h>

void used_files_add(struct used_files *files, const char *name, int fd)
{
	vec_add(files, { estrdup(name), fd });
}

int used_files_get(const struct used_files *files, const char *name)
{
	vec_each(file, files) {
		if (streq(file->name, name))
			return file->fd;
	}
	return -1;
}

void used_files_release(struct used_files *files)
{
	vec_each(file, files) {
		free(file->name);
		close(file->fd);
	}
	vec_release(files);
}
