/* A database's files in one file. See doc/format.md. */
#pragma once

#include "libbase/error.h"

struct db_archive {
	int fd; /* borrowed */
	uint64_t bytes, unpacked;
};

/* Adds all of a file, with its modification time, under a relative name. */
MUST_USE struct error *db_archive_add(struct db_archive *archive, const char *name, int fd);
/* Adds a file, or the files of a directory, under the path that it has below `dir`. */
MUST_USE struct error *db_archive_add_tree(struct db_archive *archive, int dir, const char *path);
MUST_USE struct error *db_archive_finish(struct db_archive *archive);

/* If `*path` is an archive, unpacks it for as long as this process lives, and points `*path` there.
 */
MUST_USE struct error *db_archive_unpack(const char **path);
