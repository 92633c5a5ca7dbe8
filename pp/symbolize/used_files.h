/* The files of the image that the symbolizer's worker holds. */
#pragma once

#include "libbase/util.h"

struct used_file {
	char *name; /* the name of its copy in a database or an archive */
	int fd;
};

struct used_files {
	struct used_file *at;
	size_t len, cap;
};

/* Takes over `fd`. */
void used_files_add(struct used_files *files, const char *name, int fd);
/* Returns a borrowed descriptor, or -1 if no file has that name. */
int used_files_get(const struct used_files *files, const char *name);
void used_files_release(struct used_files *files);
