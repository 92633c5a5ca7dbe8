/* The ids of files that were hashed since the machine started, so that a restart or another
 * recording need not hash them again. Any thread may ask. */
#pragma once

#include <sys/stat.h>

#include "libdb/quota.h"
#include "libimage/digest.h"

struct id_cache;

NOT_NULL struct id_cache *id_cache_open(struct db_quota *db);
/* image_id_of_file(), for a file that was as in `st` when it was opened. */
MUST_USE struct error *id_cache_id_of_file(struct id_cache *id_cache, int fd, const struct stat *st,
					   char id[IMAGE_ID_TEXT]);
/* Whether that would answer without reading. Accepts an O_PATH descriptor. */
bool id_cache_knows(struct id_cache *id_cache, int fd, const struct stat *st);
/* Stores it, if there is room. */
void id_cache_close(struct id_cache *id_cache);
