/* Archives, which pack a database's files into one file. See doc/format.md. */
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

/* If `*path` is an archive, unpacks it into a directory that lasts until this process exits, and
 * points `*path` to that directory. */
MUST_USE struct error *db_archive_unpack(const char **path);
