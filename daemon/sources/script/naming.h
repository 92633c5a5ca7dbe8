/* Gives the functions of languages their images and addresses, and stores their symbols. The
 * functions of one version of a source file share an image. doc/format.md has the stored form. Use
 * from one thread. */
#pragma once

#include "daemon/proc/mapping.h"
#include "libdb/quota.h"

struct script_namer;

/* `db` is borrowed. */
NOT_NULL struct script_namer *script_namer_new(struct db_quota *db);
void script_namer_free(struct script_namer *namer);
/* Returns the function's image in `tables`, and sets the address to which its lines are added.
 * `source_id` is the hash of its source file, or NULL. */
uint32_t script_namer_place(struct script_namer *namer, struct mapped_file *function,
			    const char *source_id, bool is_newer, struct db_tables *tables,
			    uint64_t *address);
/* Stores the symbols that have been added. */
void script_namer_end_slice(struct script_namer *namer, struct texts *notes);
