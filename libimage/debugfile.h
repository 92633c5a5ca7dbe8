/* Finding the separate debug file of an image. */
#pragma once

#include "libimage/worker.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

struct debug_search {
	const char *path; /* of the image */
	const char *build_id;
	const char *debuglink;
	uint32_t debuglink_crc;
	const struct texts *dirs; /* searched before /usr/lib/debug; may be NULL */
	int (*open)(void *context, const char *path); /* NULL for debug_path_open() */
	void *context;
};

/* Where the debug file of a build lies below a directory of them. To be freed. */
char *debug_path_by_id(const char *dir, const char *build_id);
/* Whether a file lies in any of the places. Needs no worker. */
bool debug_file_may_exist(const struct debug_search *search);
/* Opens a path that a binary chose. Refuses all but regular files, and those of /proc, /sys and
 * their kin, which are devices in all but name. Gives -1 on failure. */
int debug_path_open(const char *path);

/* Gives the worker one file, if it has `build_id` or, where that is empty, `crc`. */
MUST_USE struct error *debug_file_offer(struct worker *worker, int fd, const char *build_id,
					uint32_t crc, uint32_t *flags);
/* Gives the worker the first file that matches, and returns its descriptor, which the caller
 * closes, and its image flags; or -1. Files that belong to another build are refused with a note;
 * `notes` may be NULL. A file that the worker does not survive ends the search, and the worker then
 * holds no image. */
int debug_file_find(struct worker *worker, const struct debug_search *search, struct texts *notes,
		    uint32_t *flags);
