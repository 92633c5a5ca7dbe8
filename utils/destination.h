/* The file that --output names. An ordinary file is replaced only once the new one is whole. */
#pragma once

#include "libbase/error.h"

struct destination {
	int fd;
	char *path, *draft; /* NULL for standard output, a device or a pipe */
};

MUST_USE struct error *destination_open(const char *path, struct destination *out);
MUST_USE struct error *destination_commit(struct destination *file);
void destination_discard(struct destination *file);
