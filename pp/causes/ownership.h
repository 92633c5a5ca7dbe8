/* Tells the functions that a user wrote from those of libraries and runtimes, by names and paths.
 */
#pragma once

#include "pp/profile/profile.h"

/* From the least telling to the most. */
enum ownership {
	OWNED_BY_NOBODY, /* a frame that only marks missing callers */
	OWNED_BY_KERNEL,
	OWNED_BY_RUNTIME, /* such as memset() and malloc() */
	OWNED_BY_LIBRARY, /* also main(), which every stack has */
	OWNED_BY_USER,
	OWNED_BY_SCRIPT_LIBRARY,
	OWNED_BY_SCRIPT_USER,
};

enum ownership ownership_of(const struct profile *profile, uint32_t location);
