/* Finds out which content a mapping in a recording had, and stores its names. */
#pragma once

#include "daemon/import/binaries.h"

/* An image_info_fn. Each content is read once. */
const struct image_info *binaries_load(void *binaries, struct mapped_file *file);
