/* Distinguishes a real step from one edge of a pattern that the series repeats. */
#pragma once

#include "pp/changes/series.h"

/* Whether the series crosses between the step's two levels only at this step, or at this step and
 * one other, ignoring far shorter visits. If so, widens the step's sides to the neighbouring
 * crossings or the ends of the series. */
bool step_is_novel(const struct series *series, struct step_in_series *step);
