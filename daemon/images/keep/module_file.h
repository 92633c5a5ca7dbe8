/* Keeps a sampled kernel module's file and its debug file, which an upgrade of the kernel removes.
 */
#pragma once

#include "libdb/images/copy_lru.h"
#include "libimage/worker.h"

/* `name` is in brackets. It may block. */
void module_file_keep(struct db_copy_lru *copy_lru, struct worker *worker, const char *id,
		      const char *name, const char *build_id);
