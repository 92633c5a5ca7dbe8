/* Copies sampled files, and their debug files, into the database, on threads of its own. */
#pragma once

#include "daemon/images/load.h"
#include "libdb/images/copy_lru.h"

struct keeping;

/* Both are borrowed. */
NOT_NULL struct keeping *keeping_new(struct db_ledger *ledger, struct memo *memo);
/* Finishes the copies. Gives false, freeing nothing, if one is stuck. */
bool keeping_close(struct keeping *keeping);
/* Takes over what was found. With FOUND_NONE, the file is looked for again. Never blocks. */
void keeping_request(struct keeping *keeping, struct mapped_file *file, const struct learnt *learnt,
		     struct found_file *found);
/* Gives the copies under way a moment to finish. Tells whether there were any, and they did. */
bool keeping_await(struct keeping *keeping);
