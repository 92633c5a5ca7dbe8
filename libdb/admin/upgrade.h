/* Does at once what a daemon does in the background: joins small epochs, and writes the summaries
 * that are missing. Each step is a commit of its own, so it is safe to interrupt. */
#pragma once

#include "libdb/write/store.h"

struct db_upgrade {
	void (*progress)(uint64_t done, uint64_t total); /* may be NULL */
	uint64_t joined, summarised;			 /* epochs, and periods */
};

MUST_USE struct error *db_upgrade(struct db_store *store, struct db_upgrade *upgrade);
/* Writes only the summaries of the latest run, which must have ended. */
MUST_USE struct error *db_summarise_run(struct db_store *store, uint32_t run);
