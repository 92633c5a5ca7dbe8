/* Where the files may be to which an image's DWARF refers: dwz, .dwo and .dwp files. */
#pragma once

#include "libimage/image.h"

/* The name under which the database keeps a package. */
#define PACKAGE_COPY "dwp"

struct supplement_search {
	const char *path;   /* of the image */
	struct texts homes; /* the file with the DWARF, and the image's own path */
	struct texts dirs;  /* for debug files */
};

/* `dwarf` is a descriptor of the file with the DWARF, and `dirs` may be NULL. */
struct supplement_search supplement_search_for(const char *path, int dwarf,
					       const struct texts *dirs);
void supplement_search_release(struct supplement_search *search);
void supplement_paths(const struct supplement_search *search, const struct want *want,
		      struct texts *out);
void supplement_package_paths(const struct supplement_search *search, struct texts *out);
/* Returns the name under which the database keeps such a file. The caller frees it. */
char *supplement_copy_name(const struct want *want);
