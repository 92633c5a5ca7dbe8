/* Finds source files, and checks that they are the ones that were compiled. */
#pragma once

#include <sys/stat.h>

#include "pp/annotate/listing.h"

struct source {
	/* The key by which it was looked up. */
	uint32_t image, file, md5;
	int64_t built;
	uid_t owner;

	char *path; /* where it was read; NULL if it was not */
	struct stat st;
	const char *caveat; /* why it is missing or doubtful; or NULL */
	bool may_travel;    /* as `allowed` in source_open() */
	struct buf text;
	VEC(uint32_t) starts; /* the offset of each line, then of the end */
};

/* Set `listing` and leave the rest zero. */
struct sources {
	struct listing *listing;
	VEC(struct source *) read;
};

/* Returns the source file of a line in that function's binary. Warnings go into the symbolizer's
 * notes. */
NOT_NULL const struct source *sources_get(struct sources *sources, const struct line *line,
					  const struct function *function);
void sources_release(struct sources *sources);

size_t source_line_count(const struct source *source);
/* Appends a line, escaped for a terminal; nothing if the source has no such line. */
void source_put_line(const struct source *source, uint32_t number, struct buf *out);

/* Returns the path of a line's file in an archive: below sources/IMAGE_ID/, without any "..". The
 * caller frees it. */
char *source_archive_name(const struct profile *profile, uint32_t image, const struct line *line);
/* Opens the file that annotate would show without a warning, or returns -1. `built` and `owner` are
 * those of the opened binary. `*allowed` says whether the file may go into an archive: `owner`
 * could read it, or it came from the database or from debuginfod. */
int source_open(struct symbolizer *symbolizer, const struct profile *profile,
		const struct annotate_settings *settings, uint32_t image, const struct line *line,
		int64_t built, uid_t owner, bool *allowed);
