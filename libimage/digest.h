/* Content hashes, as lower-case hex. */
#pragma once

#include "libbase/error.h"

/* An image's id is the first half of its SHA-256. Any user can make the daemon read a file, so the
 * hash must be one for which nobody can forge a match. */
#define IMAGE_ID_TEXT 33
#define MD5_TEXT 33

MUST_USE struct error *image_id_of_file(int fd, char id[IMAGE_ID_TEXT]);
void image_id_of_bytes(const void *bytes, size_t len, char id[IMAGE_ID_TEXT]);
/* Returns the name under which the database keeps a source file of a binary. `path` is as the
 * compiler spelt it. The caller frees the name. */
char *source_copy_name(const char *path);
/* The checksum that DWARF 5 keeps for a source file. */
void md5_of_bytes(const void *bytes, size_t len, char md5[MD5_TEXT]);
/* Returns the first eight bytes of the SHA-256, as a little-endian number. */
uint64_t digest_word(const void *bytes, size_t len);
/* Returns a hash with a secret key. Within one process, equal bytes give equal results, but the
 * result reveals nothing else about them. */
uint64_t digest_disguise(const void *bytes, size_t len);
