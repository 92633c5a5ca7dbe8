/* Notes on why an answer is empty, thin or nameless, and what to do about it. */
#pragma once

#include "pp/profile/profile.h"

/* Too few samples, or none. */
void advise_on_samples(struct profile *profile);
/* Images with a notable share that lack names, or with NEED_LINE, lines. */
void advise_on_names(struct profile *profile);
/* Why an image cannot show lines or instructions, for a listing; NULL for an ordinary binary. */
const char *image_without_code(const struct db_image *image);
/* For one that has no lines: says so, and how to get them. */
const char *image_without_lines(const struct db_image *image);
