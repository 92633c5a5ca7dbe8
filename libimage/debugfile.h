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

/* Returns the path of a debug file under `dir`/.build-id. The caller frees it. */
char *debug_path_by_id(const char *dir, const char *build_id);
/* Whether a file exists at any of the paths to search. Needs no worker. */
bool debug_file_may_exist(const struct debug_search *search);
/* Opens a path that was read from a binary. Accepts only regular files, and none on /proc, /sys or
 * similar file systems, where files behave like devices. Returns -1 on failure. */
int debug_path_open(const char *path);

/* Offers the worker a debug file, which must match `build_id`, or `crc` if `build_id` is empty. */
MUST_USE struct error *debug_file_offer(struct worker *worker, int fd, const char *build_id,
					uint32_t crc, uint32_t *flags);
/* Attaches the first matching debug file with lines, or else one with symbols, and sets `flags` to
 * its image flags. Returns its descriptor, which the caller closes, or -1. Files of another build
 * are refused with a note; `notes` may be NULL. If a file kills the worker, the search ends and the
 * worker holds no image. */
int debug_file_find(struct worker *worker, const struct debug_search *search, struct texts *notes,
		    uint32_t *flags);
