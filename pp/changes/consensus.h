/* Combines the steps of single shares into the shifts of a whole profile. */
#pragma once

#include "pp/changes/steps.h"

#define SAME_SHIFT 3 /* steps at most this many points apart belong to one shift */

/* Appends the most certain step of each shift, in order of time, with the index of its series. The
 * sides of a step never extend past another step. All series must have the same points. Also sets
 * the `restlessness` of each series. */
void consensus_find(struct series *all, size_t count, double least, struct steps *out);
