/* The file that --output names. An ordinary file is replaced only once the new one is whole. */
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
/* All three, for bytes that are ready. */
MUST_USE struct error *output_file_write(const char *path, const struct buf *bytes);
/* For output that is read while it grows. Leaves `out` alone if `path` is NULL. */
MUST_USE struct error *output_file_open_in_place(const char *path, const char *option, int *out);
