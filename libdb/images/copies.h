/* Copies of an image's files under images/ID/, each as NAME or, gzipped, as NAME.gz. They are not
 * synced, and may be damaged: samples never depend on them. Any thread may call these. */
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>

#include "libdb/images/copy_lru.h"
#include "libdb/pacer.h"

#define DB_COPY_BINARY "binary"
#define DB_COPY_DEBUG "debug"

/* Returns a descriptor of the plain bytes, with the copy's modification time; or -1 if there is no
 * copy that can be read. Nothing vouches for the bytes: verify them. */
int db_copy_open(int db, const char *id, const char *name);
bool db_copy_exists(int db, const char *id, const char *name);
/* Whether everyone could read its original. */
bool db_copy_is_shared(int db, const char *id, const char *name);

/* Copies a file, replacing any earlier copy. Returns false if the file no longer matches `st`, if
 * there is no room, or on any other failure. The database's group may read the copy only if
 * `is_public`. */
bool db_copy_keep(struct db_copy_lru *copy_lru, const char *id, const char *name, int fd,
		  const struct stat *st, bool is_public);
/* Like db_copy_keep(), but does nothing if there is a copy already or `fd` is -1. */
void db_copy_keep_once(struct db_copy_lru *copy_lru, const char *id, const char *name, int fd);
/* Lets the group read a copy, if everyone may read this original. */
void db_copy_share(int db, const char *id, const char *name, int original);
/* Revokes the group's access to copies that format 1 shared after checking only the original's
 * mode. */
void db_copies_close_unchecked(struct db_copy_lru *copy_lru);
/* Compresses the copies that are still plain, coldest first. */
void db_copies_pack(struct db_copy_lru *copy_lru, const struct db_pacer *pacer);
