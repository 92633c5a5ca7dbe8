/* Finding the bytes of a sampled image again. Each gives a descriptor, or -1. */
#pragma once

#include "pp/profile/profile.h"

/* The very content that was sampled: at its path, in a --debug-dir, or the database's copy. */
int content_open(const struct profile *profile, const struct db_image *image);
/* Another file that the database keeps for the image, such as DB_COPY_DEBUG. Not verified. */
int content_open_kept(const struct profile *profile, const struct db_image *image,
		      const char *name);
/* Whether content_open_kept() would find one. Cheap. */
bool content_is_kept(const struct profile *profile, const struct db_image *image, const char *name);
/* Whether the sampled bytes still lie at the image's path, in a file of that user's. */
bool content_belongs_to(const struct profile *profile, const struct db_image *image, uid_t user);
