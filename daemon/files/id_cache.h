/* Caches the ids of the files that were hashed since boot, so that a restart or another recording
 * need not hash them again. Any thread may use it. */
#pragma once

#include <sys/stat.h>

#include "libdb/quota.h"
#include "libimage/digest.h"

struct id_cache;

NOT_NULL struct id_cache *id_cache_open(struct db_quota *db);
/* A cached image_id_of_file(). `st` describes the file as it was when it was opened. */
MUST_USE struct error *id_cache_id_of_file(struct id_cache *id_cache, int fd, const struct stat *st,
					   char id[IMAGE_ID_TEXT]);
/* Whether the file's id is cached. Accepts an O_PATH descriptor. */
bool id_cache_knows(struct id_cache *id_cache, int fd, const struct stat *st);
/* Saves the cache in the database if there is room, and frees it. */
void id_cache_close(struct id_cache *id_cache);
