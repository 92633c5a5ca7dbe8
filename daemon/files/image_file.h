/* An image's file and its separate debug file, while they are being read and copied.
 *
 * Nothing proves that a debug file tells the truth, and anyone can run a copy of a program. So only
 * the system's own debug files give names to everyone who runs those bytes. Any other one becomes
 * part of the image's id, and names only the processes that have it. */
#pragma once

#include <sys/stat.h>

#include "daemon/files/id_cache.h"
#include "daemon/files/member.h"
#include "libdb/format/tables.h"
#include "libimage/image.h"

/* Descriptors are -1 where there is none. */
struct image_file {
	int fd;
	struct stat st; /* the file's state when it was found */
	int root;	/* the process's root directory */
	int debug;
	struct stat debug_st;
	bool debug_was_sought;
	struct member member; /* if the image is only that part of the file */
};

#define IMAGE_FILE_NONE ((struct image_file){ .fd = -1, .root = -1, .debug = -1 })

void image_file_close(struct image_file *found);
/* Looks for the debug file in the process's root and then in ours, unless that was done already.
 * The debug file must belong to root, to us or to the binary's owner. The worker holds it
 * afterwards. Returns its image flags. */
uint32_t image_file_seek_debug(struct image_file *found, struct worker *worker, const char *path,
			       const struct image_facts *facts);
/* Whether image_file_seek_debug() could find a file outside the system's debug directory. Needs no
 * worker. */
bool image_file_may_have_own_debug(const struct image_file *found, const char *path,
				   const struct image_facts *facts);
/* `id` begins with the binary's hash. Appends the hash of the debug file, if one was found that is
 * not the system's. */
MUST_USE struct error *image_file_complete_id(const struct image_file *found,
					      struct id_cache *id_cache, char id[DB_ID_TEXT]);
