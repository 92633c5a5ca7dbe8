/* The calls through which a place's code was inlined. */
#pragma once

#include "pp/profile/profile.h"

/* Visits the lines of a place that lie in inlined functions, innermost first. With
 * INLINING_LISTED, each one's `function` is the name; the place's own symbol comes after them. */
#define each_inlined(at, profile, location)                                                        \
	for (const struct line *at = profile_line(profile, (location)->line); at && at->call_site; \
	     at = profile_line(profile, at->call_site))

/* From a position plus one; NULL for 0. */
static inline const struct line *profile_line(const struct profile *profile, uint32_t line)
{
	return line ? &profile->lines.at[line - 1] : NULL;
}

/* Names each place after its innermost inlined function, and lists the others in `inlined_into`.
 * Its `aliases` and `defined_in` remain those of the last of them. */
void inlining_charge(struct profile *profile);
/* The line, in the function itself, through which `line` was reached. NULL for 0. */
const struct line *outermost_line(const struct profile *profile, uint32_t line);
