/* Writes the file that --output names. A regular file is replaced only once the new one is
 * complete. */
#pragma once

#include "libbase/buf.h"
#include "libbase/error.h"

struct output_file {
	int fd;
	char *path, *draft; /* NULL for standard output, a device or a pipe */
};

MUST_USE struct error *output_file_open(const char *path, struct output_file *out);
MUST_USE struct error *output_file_commit(struct output_file *file);
void output_file_discard(struct output_file *file);
/* Opens, writes and commits a file whose contents are already in memory. */
MUST_USE struct error *output_file_write(const char *path, const struct buf *bytes);
/* Opens a file directly, for output that is read while it grows. Leaves `out` unchanged if `path`
 * is NULL. */
MUST_USE struct error *output_file_open_in_place(const char *path, const char *option, int *out);
