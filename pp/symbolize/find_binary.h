/* Finding the bytes of a sampled image again. Each gives a descriptor, or -1. */
#pragma once

#include "pp/profile/profile.h"

/* The very content that was sampled: at its path, in a --debug-dir, or the database's copy. */
int find_binary(const struct profile *profile, const struct db_image *image);
/* Another file that the database keeps for the image, such as DB_COPY_DEBUG. Not verified. */
int find_kept_copy(const struct profile *profile, const struct db_image *image, const char *name);
/* Whether find_kept_copy() would find one. Cheap. */
bool has_kept_copy(const struct profile *profile, const struct db_image *image, const char *name);
/* Whether the sampled bytes still lie at the image's path, in a file of that user's. */
bool binary_belongs_to(const struct profile *profile, const struct db_image *image, uid_t user);
