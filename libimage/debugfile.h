/* Finding the separate debug file of an image. */
#pragma once

#include "libimage/worker.h"

struct debug_search {
	const char *path; /* of the image */
	const char *build_id;
	const char *debuglink;
	uint32_t debuglink_crc;
	const struct texts *dirs; /* searched before /usr/lib/debug; may be NULL */
};

/* Whether a file lies in any of the places. Needs no worker. */
bool debug_file_may_exist(const struct debug_search *search);
/* Gives the worker the first file that matches, and returns that file's image flags, or 0. Files
 * that belong to another build are refused with a note; `notes` may be NULL. */
uint32_t debug_file_attach(struct worker *worker, const struct debug_search *search,
			   struct texts *notes);
