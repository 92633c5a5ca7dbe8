/* Selects the samples that lie in one frame of the page's flame graph. */
#pragma once

#include "pp/profile/profile.h"

#define ZOOM_KEYS (BY_APP | BY_SYMBOL | BY_STACK)

struct zoom {
	const struct profile *profile;
	bool is_inverted;
	struct strpool names;
	VEC(uint32_t) path, stack; /* numbers in `names`; 0 for a frame that is not in the path */
	uint32_t *locations;	   /* the same, for each location */
};

/* Returns those of ZOOM_KEYS that a zoom needs. */
unsigned zoom_keys(const char *path, bool is_inverted);
/* Leaves other applications than the zoom's out of the selection, which spares reading them. */
void zoom_narrow(const char *path, bool is_inverted, struct selection *selection);

/* `path` has a line for each frame: from the application inwards or, if `is_inverted`, from the
 * sampled function outwards. A line is the frame's label and, for a language's function, a tab and
 * its script. The profile needs zoom_keys(). A `path` of NULL admits everything. */
struct zoom zoom_for(const struct profile *profile, const char *path, bool is_inverted);
bool zoom_admits(struct zoom *zoom, const struct bucket *bucket);
void zoom_release(struct zoom *zoom);

/* Drops the buckets that such a zoom does not admit. */
void zoom_apply(struct profile *profile, const char *path, bool is_inverted);
