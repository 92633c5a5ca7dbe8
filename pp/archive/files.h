/* The binaries, debug files and sources that go into an archive. */
#pragma once

#include "libdb/admin/archive.h"
#include "pp/annotate/listing.h"

struct archive_settings {
	bool sources, no_binaries;
	struct annotate_settings lookup; /* where sources are */
};

struct archive_summary {
	uint64_t samples, binaries, sources, bytes;
};

/* Adds the files of the profile's buckets and of their callers to the archive. */
MUST_USE struct error *archive_files(struct symbolizer *symbolizer, const struct profile *profile,
				     const struct archive_settings *settings,
				     struct db_archive *archive, struct archive_summary *summary);
