/* Keeps the files that a listing needs beside a binary and its debug file: dwz, .dwo and .dwp
 * files, and sources. The worker must hold the image. These calls may block. */
#pragma once

#include "daemon/files/image_file.h"
#include "libdb/images/copy_lru.h"

struct companions {
	struct db_copy_lru *copy_lru;
	struct worker *worker;
	const char *id, *path;
	int root;	    /* the process's, or -1 for ours */
	int dwarf;	    /* the file that names the others */
	struct stat binary; /* its owner must be able to read them */
};

/* The addresses must ascend. Without any, only the dwz file is kept. */
void companions_keep(const struct companions *of, const uint64_t *addresses, size_t count);
