/* A profile's locations as frames of stacks: their labels, and which of them are shown. */
#pragma once

#include "pp/profile/profile.h"

#define TRUNCATED "[truncated]"

/* Returns a location's function name, or else its image in brackets. The caller frees it. */
char *frame_label(const struct profile *profile, uint32_t location);
/* Like frame_label(), but takes an image number and a name. */
char *code_label(const struct profile *profile, uint32_t number, uint32_t name);
/* Whether an outermost location marks callers as missing, though its callee can have none. */
bool frame_is_needless_cut(const struct profile *profile, uint32_t location, uint32_t callee);
/* Returns `call`, which counts from 1, or 0 if the call is such a needless mark. */
uint32_t call_shown(const struct profile *profile, uint32_t call, uint32_t callee);

static inline uint32_t call_further_out(const struct profile *profile, uint32_t call)
{
	return call_shown(profile, profile->calls.at[call - 1].caller,
			  profile->calls.at[call - 1].location);
}
