/* The binaries, debug files and sources that go into an archive. */
#pragma once

#include "libdb/admin/archive.h"
#include "pp/archive/archive.h"

/* Those of the profile's cells and of their callers. */
MUST_USE struct error *archive_files(struct profile *profile,
				     const struct archive_settings *settings,
				     struct db_archive *archive, struct archive_summary *summary);
