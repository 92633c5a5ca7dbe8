/* A burst in one function pushes every other share down, and so hides their steps. This file finds
 * the calm functions, which keep their proportions, and measures each function against them. */
#pragma once

#include "pp/changes/steps.h"

/* For each function in `all`, sets a series in `out` that is relative to the calm functions alone.
 * The caller frees its `shares` and `samples`. Returns the median share of the calm functions
 * together. If no function crowds the others, returns 0 and sets nothing. */
double crowding_remove(const struct series *all, size_t count, struct series *out);
