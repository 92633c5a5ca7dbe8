/* Finds the function that the user wrote in a stack. Names and paths tell it from those of
 * libraries and runtimes. */
#pragma once

#include "pp/profile/profile.h"

/* From the least telling to the most. */
enum ownership {
	OWNED_BY_NOBODY, /* a frame that only marks missing callers */
	OWNED_BY_KERNEL,
	OWNED_BY_RUNTIME, /* such as memset() and malloc(), and all that has no name */
	OWNED_BY_LIBRARY, /* also main(), which every stack has */
	OWNED_BY_USER,
	OWNED_BY_SCRIPT_LIBRARY,
	OWNED_BY_SCRIPT_USER,
};

struct owned_frame {
	uint32_t name; /* the same across builds; a number in the caller's pool */
	enum ownership owner;
	bool is_named;
	bool hides_user; /* it has no name, and is in the user's own binary */
};

/* Locations in one stack. Where it has no such callee or caller, that is `charged` again. */
struct blame {
	uint32_t charged; /* the innermost of the most telling functions */
	uint32_t callee;  /* the function of a library or the kernel that it was calling */
	uint32_t caller;  /* the next function that is as telling */
};

/* Returns a frame for each location of the profile. The caller frees the array. */
struct owned_frame *frames_with_owners(const struct profile *profile, struct strpool *names);
struct blame blame_of(const struct profile *profile, const struct owned_frame *frames,
		      const struct bucket *bucket);
