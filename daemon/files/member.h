/* A library that is mapped from within an archive, such as a zip file that stores it uncompressed.
 */
#pragma once

#include "libbase/util.h"

struct member {
	uint64_t offset, size;
};

/* Finds the ELF file that holds this offset of a file. The member is all zeroes if that is the file
 * itself. Returns false if there is none. */
bool member_find(int fd, uint64_t file_size, uint64_t offset, struct member *out);
/* Whether the file is ELF, and is not cut off before its section headers. */
bool is_whole_elf(int fd, uint64_t file_size);
/* Returns a file in memory with the member's bytes, or -1. */
int member_extract(int fd, struct member member);
