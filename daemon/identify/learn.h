/* Finding out what an image holds, and storing that in the database. This may block. */
#pragma once

#include <sys/stat.h>

#include "libdb/space.h"
#include "libimage/digest.h"
#include "libimage/image.h"

struct learnt {
	char id[IMAGE_ID_TEXT];	  /* empty if the content could not be read */
	struct image_facts facts; /* without segments if it could not be understood */
	bool stored;		  /* its symbols are in the database */
	bool worth_retrying;
	struct db_space *pinned_in;
};

/* Each fills in as much as it can, even when it fails. A file that is not ELF is no error.
 * `st` is how the file was when it was found. */
MUST_USE struct error *learn_file(struct db_space *db, struct worker *worker, int fd,
				  const struct stat *st, const char *path, struct learnt *out);
/* The segment's offset is where the kernel was loaded. */
MUST_USE struct error *learn_kernel(struct db_space *db, struct learnt *out);
void learnt_release(struct learnt *learnt);
