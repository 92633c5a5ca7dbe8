/* Copies sampled files, and what their listings need, into the database, on threads of its own. */
#pragma once

#include "daemon/files/image_file.h"
#include "daemon/proc/mapping.h"
#include "libdb/images/copy_lru.h"

struct copier;

/* Both arguments are borrowed. */
NOT_NULL struct copier *copier_new(struct db_copy_lru *copy_lru, struct id_cache *id_cache);
/* Finishes the copies. Returns false, and frees nothing, if a copy is stuck. */
bool copier_close(struct copier *copier);
/* Takes over `found`. If that is IMAGE_FILE_NONE, the file is looked for again. Never blocks. */
void copier_request(struct copier *copier, struct mapped_file *file, const char *id,
		    const struct image_facts *facts, struct image_file *found);
/* Keeps the sources and the split DWARF of these addresses of a binary that has been copied. Takes
 * over the addresses, which must ascend. Never blocks. */
void copier_request_sources(struct copier *copier, struct mapped_file *file, const char *id,
			    const struct image_facts *facts, uint64_t *addresses, size_t count);
/* Waits briefly for the copies in progress. */
void copier_await(struct copier *copier);
