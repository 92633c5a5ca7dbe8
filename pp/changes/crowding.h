/* A burst in one function pushes every other share down, and so hides their steps. This finds the
 * functions that keep their proportions, as a measure for the others that bursts leave alone. */
#pragma once

#include "pp/changes/steps.h"

/* Sets, for each function in `all`, its series beside the calm functions alone, whose shares and
 * samples are to be freed. Gives the part of the whole that the calm ones usually have; or 0, and
 * sets nothing, if no function crowds the others. */
double crowding_remove(const struct series *all, size_t count, struct series *out);
