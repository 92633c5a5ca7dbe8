/* Finds where a curve rose suddenly above its usual level, for one point or for long. Slow drifts,
 * such as a day's rise in traffic, move the usual level with them. */
#pragma once

#include "pp/curves/curve.h"

#define FEWEST_USUAL 4 /* the points that it takes to know the usual level */
#define LONGEST_SPIKE 30

/* Appends the rises in order of their starts. A rise is at least `least`, and at least `part` of
 * the usual level; half that part is enough for one that lasts. A long rise may have others on top.
 */
void rises_find(const struct curve *curve, double least, double part, struct episodes *out);
