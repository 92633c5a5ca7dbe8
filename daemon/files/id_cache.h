/* The ids of files that were hashed since the machine started, so that a restart or another
 * recording need not hash them again. Any thread may ask. */
#pragma once

#include <sys/stat.h>

#include "libdb/quota.h"
#include "libimage/digest.h"

struct memo;

NOT_NULL struct memo *memo_open(struct db_space *db);
/* image_id_of_file(), for a file that was as in `st` when it was opened. */
MUST_USE struct error *memo_id_of_file(struct memo *memo, int fd, const struct stat *st,
				       char id[IMAGE_ID_TEXT]);
/* Whether that would answer without reading. Accepts an O_PATH descriptor. */
bool memo_knows(struct memo *memo, int fd, const struct stat *st);
/* Stores it, if there is room. */
void memo_close(struct memo *memo);
