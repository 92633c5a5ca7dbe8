/* Sentences that say why an image lacks code, lines or names, and how to get them. */
#pragma once

#include "libdb/format/tables.h"

/* Says why the image has no instructions to show. Returns NULL for an ordinary binary. */
const char *image_without_code(const struct db_image *image);
/* Says how to get lines for an image that has none. */
const char *image_without_lines(const struct db_image *image);
/* Says how to get names for an image that lacks some. Returns NULL where nothing would help. */
const char *image_without_names(const struct db_image *image);
