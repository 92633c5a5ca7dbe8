/* Reads names, lines and instructions from binaries and debug files, for any number of queries. It
 * owns the worker that parses those files, which holds one image at a time. Use from one thread. */
#pragma once

#include "libimage/worker.h"
#include "pp/symbolize/debuginfod.h"
#include "pp/symbolize/used_files.h"

/* Set `notes`, and leave the rest zero. */
struct symbolizer {
	struct texts *notes; /* borrowed; warnings for the user go here */
	struct debuginfod debuginfod;
	struct worker worker;
	struct used_files used; /* by the worker, since the last binary_open() */
	struct texts reasons;	/* owns the texts of `no_code` that are not constants */
};

/* What was found of the image that the worker holds. */
struct opened_binary {
	bool has_code;	     /* the exact content that was sampled was found */
	uint32_t flags;	     /* image flags, of the binary and its debug file together */
	int64_t built;	     /* the binary's modification time; 0 without code */
	uid_t owner;	     /* who chose the paths in its DWARF; OWNER_UNKNOWN for a copy */
	const char *no_code; /* why there is no code; it lasts as long as the symbolizer */
};

void symbolizer_release(struct symbolizer *symbolizer);
