/* Finds the schedule of something that recurs. */
#pragma once

#include "libbase/util.h"

#define FEWEST_TIMES 3 /* that make a schedule */

/* `starts` are in order, and each may be off by `slack`. Returns the period that most of them keep,
 * and sets `keeps` for those. Returns 0 if there is none. */
int64_t schedule_find(const int64_t *starts, size_t count, int64_t slack, bool *keeps);
