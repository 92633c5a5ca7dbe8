/* The files behind the image that a profile's worker holds. */
#pragma once

#include <sys/types.h>

#include "libbase/util.h"

struct used_file {
	char *name; /* under which a database or an archive keeps its copy */
	int fd;
};

struct used_files {
	struct used_file *at;
	size_t len, cap;
};

#define OWNER_UNKNOWN ((uid_t)-1)

/* Takes over `fd`. */
void used_files_add(struct used_files *files, const char *name, int fd);
/* Borrowed; -1 if there is none. */
int used_files_get(const struct used_files *files, const char *name);
void used_files_release(struct used_files *files);

/* Where an open file lies, to be freed; empty if it has no path. */
char *file_path(int fd);
/* Whether that user could open the file by its path. For OWNER_UNKNOWN, whether anyone could. */
bool file_readable_by(int fd, uid_t user);
