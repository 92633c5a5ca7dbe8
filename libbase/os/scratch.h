/* A private temporary directory that is removed when the process ends, even if it is killed. */
#pragma once

#include "libbase/error.h"

/* Returns $TMPDIR, or else a temporary directory that is likely to be on disk. */
const char *scratch_parent(void);
/* Makes a new directory in scratch_parent(). Call it before any thread starts. The path is never
 * freed. */
MUST_USE struct error *scratch_directory(const char **out);
