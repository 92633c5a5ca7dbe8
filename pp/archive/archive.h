/* `everprof archive`: a selection's samples, with the files that annotation needs. */
#pragma once

#include "pp/annotate/listing.h"

struct archive_settings {
	bool sources, no_binaries;
	struct annotate_settings lookup; /* where sources are */
};

struct archive_summary {
	uint64_t samples, binaries, sources, bytes;
};

/* Loads `profile`, whose notes then say what was left out. */
MUST_USE struct error *archive_write(struct query *query, const struct archive_settings *settings,
				     int fd, struct profile *profile, struct archive_summary *out);
