/* How hot each instruction of one build is, as the exports for optimisers need it. It comes from
 * samples, or from the branch records of an import, which also tell how control flowed. */
#pragma once

#include "pp/export/counts.h"
#include "pp/profile/profile.h"
#include "pp/symbolize/symbolizer.h"

/* Fails unless the profile has one build of one image, and leaves that open in the worker. A
 * profile with BY_STACK must be of the branch records. `tool` is for messages. */
MUST_USE struct error *heat_measure(const struct profile *profile, struct symbolizer *symbolizer,
				    const char *tool, struct heat *out);
void heat_release(struct heat *heat);
