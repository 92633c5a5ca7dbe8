/* Finding the very file that a process had mapped when it was sampled. This may block. */
#pragma once

#include <sys/stat.h>

#include "daemon/track/mapped.h"

/* Gives an O_PATH descriptor of a regular file and fills `st`, or gives -1. */
int locate_mapped_file(const struct mapped_file *file, struct stat *st);
/* Whether a file with this time stamp has been as it is since the sample. */
bool stamp_precedes_sample(struct timespec stamp, const struct mapped_file *file);
