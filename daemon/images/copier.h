/* Copies sampled files, and their debug files, into the database, on threads of its own. */
#pragma once

#include "daemon/images/load.h"
#include "libdb/images/copy_lru.h"

struct copier;

/* Both arguments are borrowed. */
NOT_NULL struct copier *copier_new(struct db_copy_lru *copy_lru, struct id_cache *id_cache);
/* Finishes the copies. Returns false, and frees nothing, if a copy is stuck. */
bool copier_close(struct copier *copier);
/* Takes over `found`. If that is IMAGE_FILE_NONE, the file is looked for again. Never blocks. */
void copier_request(struct copier *copier, struct mapped_file *file, const struct image_info *info,
		    struct image_file *found);
/* Waits briefly for the copies in progress. */
void copier_await(struct copier *copier);
