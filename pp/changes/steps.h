/* Finds where one share moved to a new level and stayed there. Bursts, cycles and drifts are not
 * steps. doc/comparing.md has the rules. */
#pragma once

#include "pp/changes/series.h"

/* Appends the steps in which the share changes by `least` or more. */
void steps_find(const struct series *series, double least, struct steps *out);
/* Returns the median of the shares in [from, to). `scratch` must have room for that many. */
double level_of(const double *shares, size_t from, size_t to, double *scratch);
/* Sets the step's `at` to the point where the shares pass from one level to the other. */
void step_locate(const double *shares, struct step_in_series *step);
