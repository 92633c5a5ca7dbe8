/* Notes on why a result is empty, has few samples or lacks names, and what to do about it. */
#pragma once

#include "pp/profile/profile.h"

/* Adds a note if there are too few samples, or none. */
void advise_on_samples(const struct profile *profile, struct texts *notes);
/* Adds a note for each image with a notable share that lacks names or, with BY_LINE, lines. */
void advise_on_names(const struct profile *profile, struct texts *notes);
