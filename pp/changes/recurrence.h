/* Tells a step from one edge of something that the series does again and again. */
#pragma once

#include "pp/changes/series.h"

/* Whether the whole series crosses between the step's two levels only there, or there and back,
 * apart from far shorter visits. If so, it widens the step to the crossings on either side. */
bool step_is_novel(const struct series *series, struct step_in_series *step);
