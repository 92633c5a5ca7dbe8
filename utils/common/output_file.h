/* The file that --output names. An ordinary file is replaced only once the new one is whole. */
#pragma once

#include "libbase/buf.h"
#include "libbase/error.h"

struct destination {
	int fd;
	char *path, *draft; /* NULL for standard output, a device or a pipe */
};

MUST_USE struct error *destination_open(const char *path, struct destination *out);
MUST_USE struct error *destination_commit(struct destination *file);
void destination_discard(struct destination *file);
/* All three, for bytes that are ready. */
MUST_USE struct error *destination_write(const char *path, const struct buf *bytes);
/* For output that is read while it grows. Leaves `out` alone if `path` is NULL. */
MUST_USE struct error *destination_open_in_place(const char *path, const char *option, int *out);
