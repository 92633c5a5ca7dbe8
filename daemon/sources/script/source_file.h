/* Finds the source file of a language's function, and keeps a copy of it. */
#pragma once

#include "daemon/files/id_cache.h"
#include "daemon/proc/mapping.h"
#include "daemon/sources/script/line_index.h"
#include "libdb/images/copy_lru.h"

struct kept_source {
	char id[IMAGE_ID_TEXT]; /* the file's hash */
	struct stat st;
	uint64_t mount_id;
	bool is_newer;	  /* the file changed after its process had started */
	bool is_in_reach; /* it is on a local file system, and its path begins at our own root */
};

/* Pins the file's image. Returns false if there is no such file that the process could read. Either
 * way, it may fill `lines`, for a script whose frames have places in its text. It may block. */
bool source_file_keep(struct db_copy_lru *copy_lru, struct id_cache *id_cache,
		      const struct mapped_file *source, struct kept_source *out,
		      struct line_index *lines);
