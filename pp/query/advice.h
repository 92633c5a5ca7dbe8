/* Notes on why a result is empty, has few samples or lacks names, and what to do about it. */
#pragma once

#include "pp/group/group.h"

/* Adds a note if there are too few samples, or none. */
void advise_on_samples(const struct profile *profile, struct texts *notes);
/* Adds a note for each of the few images that lack names or, with BY_LINE, lines for a large share,
 * and one note for all others with a notable share. */
void advise_on_names(const struct profile *profile, struct texts *notes);
/* The same, but only for the samples in these rows. */
void advise_on_rows(const struct profile *profile, const struct groups *rows, struct texts *notes);
