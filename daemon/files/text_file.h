/* Opens a file whose path someone else has chosen, with that user's rights. It may block. */
#pragma once

#include <sys/stat.h>

#include "libbase/util.h"

struct rights {
	uid_t uid;
	gid_t gid;
	uint32_t pid; /* a process whose further groups count, or 0 */
};

/* `path` is resolved within the directory `start`. Returns -1 unless it is a plain file. */
int plain_file_open(int start, const char *path, struct rights rights, struct stat *st);
/* The same for a file of text, of up to 16 MB. */
int text_file_open(int start, const char *path, struct rights rights, struct stat *st);
bool is_own_root(int directory);
