/* The calls through which a location's code was inlined. */
#pragma once

#include "pp/profile/profile.h"

/* Visits the lines of a location that lie in inlined functions, innermost first. With
 * INLINING_LISTED, each line's `function` names its inlined function. The location's own symbol is
 * further out than all of them. */
#define each_inlined(at, profile, location)                                                        \
	for (const struct line *at = profile_line(profile, (location)->line); at && at->call_site; \
	     at = profile_line(profile, at->call_site))

/* Returns the line at a position plus one, or NULL for 0. */
static inline const struct line *profile_line(const struct profile *profile, uint32_t line)
{
	return line ? &profile->lines.at[line - 1] : NULL;
}

/* Names each location after its innermost inlined function, and lists the enclosing functions in
 * `inlined_into`. `aliases` and `defined_in` still describe the outermost function. */
void inlining_charge(struct profile *profile);
/* Returns the line in the outermost function through which `line` was reached, or NULL for 0. */
const struct line *outermost_line(const struct profile *profile, uint32_t line);
