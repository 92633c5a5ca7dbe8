/* The files behind the image that a profile's worker holds. */
#pragma once

#include "libbase/util.h"

struct used_file {
	char *name; /* under which a database or an archive keeps its copy */
	int fd;
};

struct used_files {
	struct used_file *at;
	size_t len, cap;
};

/* Takes over `fd`. */
void used_files_add(struct used_files *files, const char *name, int fd);
/* Borrowed; -1 if there is none. */
int used_files_get(const struct used_files *files, const char *name);
void used_files_release(struct used_files *files);
