/* From the steps of single shares to the shifts of a whole profile. */
#pragma once

#include "pp/changes/steps.h"

#define SAME_SHIFT 3 /* points apart */

/* Appends one step for each shift, in order of time: the surest, with the position of its series.
 * No step's sides reach past another. The series have the same points; this sets their
 * restlessness. */
void consensus_find(struct series *all, size_t count, double least, struct steps *out);
