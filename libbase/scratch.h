/* A private directory that lasts as long as the process, however that ends. */
#pragma once

#include "libbase/error.h"

/* Makes a new one under $TMPDIR. Call it before any thread starts. The path is never freed. */
MUST_USE struct error *scratch_directory(const char **out);
