/* Finding source files, and making sure that they are the ones that were compiled. */
#pragma once

#include <sys/stat.h>

#include "pp/annotate/listing.h"

struct source {
	/* What it was looked up by. */
	uint32_t file, md5;
	int64_t built;

	char *path; /* where it was read; NULL if it was not */
	struct stat st;
	const char *caveat; /* why it is missing or doubtful; or NULL */
	struct buf text;
	VEC(size_t) starts; /* of each line, then the end */
};

/* Set `listing` and leave the rest zero. */
struct sources {
	struct listing *listing;
	VEC(struct source *) read;
};

/* The file of a line in a binary that was written at `built`. Doubts go into the profile's notes.
 */
NOT_NULL const struct source *sources_get(struct sources *sources, const struct line *line,
					  int64_t built);
void sources_release(struct sources *sources);

size_t source_line_count(const struct source *source);
/* Appends a line, escaped for a terminal; nothing if the source has no such line. */
void source_put_line(const struct source *source, uint32_t number, struct buf *out);
