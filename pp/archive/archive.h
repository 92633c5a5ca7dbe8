/* `everprof archive`: a selection's samples, with the files that annotation needs. */
#pragma once

#include "pp/archive/files.h"

/* Runs the query, and writes the archive to `fd`. The symbolizer's notes then say what was left
 * out. */
MUST_USE struct error *archive_write(struct query *query, const struct archive_settings *settings,
				     int fd, struct symbolizer *symbolizer,
				     struct archive_summary *out);
