/* The functions of interpreted languages, whose files and lines need no binary. */
#pragma once

#include "pp/profile/profile.h"

static inline bool image_is_language(const struct profile *profile, uint32_t image)
{
	return profile->tables.images.at[image].kind == DB_IMAGE_LANGUAGE;
}

/* Returns the source file of a language's function, or 0 for any other location. */
static inline uint32_t language_file(const struct profile *profile, const struct location *location)
{
	return image_is_language(profile, location->image) ? location->defined_in : 0;
}

bool profile_has_language(const struct profile *profile);
/* Splits a location's stored symbol into its name and its file. */
void language_spell(struct profile *profile, struct location *location);
/* Adds the line of an address in a function of that file. Returns its position plus one, or 0 if
 * there is no file. */
uint32_t language_add_line(struct profile *profile, uint32_t file, uint64_t address);
/* Returns a source's path without the versions in its directories, so that it matches across
 * deploys. The caller frees it. */
char *source_across_releases(const char *path);
