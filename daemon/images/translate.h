/* Turns the files and offsets of a closed slice into images and addresses. */
#pragma once

#include "daemon/count/slice.h"
#include "daemon/images/images.h"

/* Returns what is known of a file's content, or NULL. The result must live as long as the file. */
typedef const struct image_info *image_info_fn(void *context, struct mapped_file *file);

/* Makes the slice's batch ready to be stored: its files and offsets become images and addresses. */
void translate_slice(const struct images *images, struct raw_slice *slice);
/* Like translate_slice(), for an imported recording, which has no image cache. */
void translate_recorded_slice(image_info_fn *find, void *context, struct raw_slice *slice);
