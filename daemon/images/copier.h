/* Copies sampled files, and their debug files, into the database, on threads of its own. */
#pragma once

#include "daemon/images/load.h"
#include "libdb/images/copy_lru.h"

struct copier;

/* Both are borrowed. */
NOT_NULL struct copier *copier_new(struct db_copy_lru *copy_lru, struct id_cache *id_cache);
/* Finishes the copies. Gives false, freeing nothing, if one is stuck. */
bool copier_close(struct copier *copier);
/* Takes over what was found. With IMAGE_FILE_NONE, the file is looked for again. Never blocks. */
void copier_request(struct copier *copier, struct mapped_file *file, const struct image_info *info,
		    struct image_file *found);
/* Gives the copies under way a moment to finish. Tells whether there were any, and they did. */
bool copier_await(struct copier *copier);
