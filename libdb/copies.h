/* Copies of an image's files under images/ID/, each as NAME or, gzipped, as NAME.gz. */
#pragma once

#define DB_COPY_BINARY "binary"
#define DB_COPY_DEBUG "debug"

/* Gives a descriptor of the plain bytes, with the copy's modification time; or -1 if there is no
 * copy that can be read. Nothing vouches for the bytes: verify them. */
int db_copy_open(int db, const char *id, const char *name);
