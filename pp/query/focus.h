/* Prepares a profile whose stacks will be shown. */
#pragma once

#include "pp/profile/profile.h"

/* Names the frames that mark missing callers, gives inlined functions frames of their own if the
 * query asks for that, and drops the stacks that are not in the query's focus. */
void focus_apply(struct profile *profile);
