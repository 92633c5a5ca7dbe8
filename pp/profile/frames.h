/* A profile's locations as frames of stacks: their labels, and which of them are shown. */
#pragma once

#include "pp/profile/profile.h"

#define TRUNCATED "[truncated]"

/* A place's function, or else its image in brackets. To be freed. */
char *frame_label(const struct profile *profile, uint32_t location);
/* The same for a name in the image of that number. */
char *code_label(const struct profile *profile, uint32_t number, uint32_t name);
/* Whether an outermost place says that callers are missing, though its callee can have none. */
bool frame_is_needless_cut(const struct profile *profile, uint32_t location, uint32_t callee);
/* Calls count from 1. Gives `call`, or 0 if it is such a place. */
uint32_t call_shown(const struct profile *profile, uint32_t call, uint32_t callee);

static inline uint32_t call_further_out(const struct profile *profile, uint32_t call)
{
	return call_shown(profile, profile->calls.at[call - 1].caller,
			  profile->calls.at[call - 1].location);
}
