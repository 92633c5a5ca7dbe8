/* Notes on why an answer is empty, thin or nameless, and what to do about it. */
#pragma once

#include "pp/profile/profile.h"

/* Too few samples, or none. */
void advise_on_samples(const struct profile *profile, struct texts *notes);
/* Images with a notable share that lack names, or with BY_LINE, lines. */
void advise_on_names(const struct profile *profile, struct texts *notes);
