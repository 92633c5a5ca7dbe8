/* Finds the files of a sampled image. The find functions return a descriptor, or -1. */
#pragma once

#include "pp/profile/profile.h"

/* Opens the exact content that was sampled: at its path, in a --debug-dir, or the database's
 * copy. */
int find_binary(const struct profile *profile, const struct db_image *image);
/* Opens a file that the database keeps for the image, such as DB_COPY_DEBUG. It is not verified. */
int find_kept_copy(const struct profile *profile, const struct db_image *image, const char *name);
/* Whether find_kept_copy() would find the file. Cheap. */
bool has_kept_copy(const struct profile *profile, const struct db_image *image, const char *name);
/* Whether the sampled content is still at the image's path, in a file that `user` owns. */
bool binary_belongs_to(const struct profile *profile, const struct db_image *image, uid_t user);
/* Whether everyone could read the original of a kept copy. */
bool kept_copy_is_shared(const struct profile *profile, const struct db_image *image,
			 const char *name);
