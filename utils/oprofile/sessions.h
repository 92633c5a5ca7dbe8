/* OProfile's sessions as ranges of a database. A mark "session:NAME" ends the session NAME, which
 * began at the mark of that kind before it. "session:" ends samples that were reset, and `current`
 * is what follows the last. */
#pragma once

#include "libbase/clock.h"
#include "libdb/read/snapshot.h"

#define OP_CURRENT "current"
#define OP_PREVIOUS "previous"
#define OPERF_DIR "./oprofile_data"
/* Sessions are not rolled up or deleted for their age. */
#define SESSIONS_KEEP (36000 * DAY)

struct named_range {
	char *name;		 /* empty for samples that no session has any more */
	uint64_t after, through; /* as in a db_range */
};

/* In their order, so `current` is the last. */
struct named_ranges {
	struct named_range *at;
	size_t len, cap;
};

/* The database of a --session-dir, to be freed: that directory, unless it holds other files. */
char *sessions_database(const char *directory);
bool sessions_exist(const char *database);
/* Refuses the system daemon's. */
MUST_USE struct error *sessions_check_own(const char *database);

MUST_USE struct error *sessions_list(const char *database, struct named_ranges *out);
/* NULL if there is none. */
const struct named_range *sessions_find(const struct named_ranges *ranges, const char *name);
void sessions_release(struct named_ranges *ranges);
bool sessions_have_samples(const char *database, const struct named_range *range);

/* Ends `current` under a name, whether a daemon runs or not. */
MUST_USE struct error *sessions_end(const char *database, const char *name);
/* Deletes the epochs that belong to no session, unless a daemon runs. */
MUST_USE struct error *sessions_sweep(const char *database);
