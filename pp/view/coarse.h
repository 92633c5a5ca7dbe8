/* Chooses longer time steps for the counts that are too many to keep apart in each of the chart's:
 * those by address, and those by stack. */
#pragma once

#include "pp/profile/profile.h"

/* Returns a multiple of the overview's step that gives about `most` steps at most, and that the
 * database's summaries are made for. With few samples, that is the step itself. */
int64_t coarse_step(const struct profile *overview, int64_t most);
/* Whether there are so few samples that no step need be longer. */
bool coarse_has_few_samples(const struct profile *overview);
