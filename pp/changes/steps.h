/* Finds where one share moved to a new level and stayed there. Bursts, cycles and drifts are no
 * steps. doc/comparing.md has the rules. */
#pragma once

#include "pp/changes/series.h"

/* Appends the steps of `least` or more. */
void steps_find(const struct series *series, double least, struct steps *out);
/* Of the points in [from, to). `scratch` has room for them. */
double level_of(const double *shares, size_t from, size_t to, double *scratch);
/* Sets `at` to where the shares pass from one level to the other. */
void step_locate(const double *shares, struct step_in_series *step);
