/* Finding the very file that a process had mapped when it was sampled. This may block. */
#pragma once

#include <sys/stat.h>

#include "daemon/track/mapped.h"

/* Gives an O_PATH descriptor of a regular file and fills `st`, or gives -1. */
int locate_mapped_file(const struct mapped_file *file, struct stat *st);
/* Whether the file that `st` describes has surely been as it is since the samples. */
bool unchanged_since_sample(const struct stat *st, const struct mapped_file *file);
