/* A private directory that lasts as long as the process, however that ends. */
#pragma once

#include "libbase/error.h"

/* $TMPDIR, or else a directory that is likely on disk. */
const char *scratch_parent(void);
/* Makes a new one there. Call it before any thread starts. The path is never freed. */
MUST_USE struct error *scratch_directory(const char **out);
