/* Represents OProfile's sessions as ranges of a database. A mark "session:NAME" ends the session
 * NAME, which began at the previous session mark. A bare "session:" ends samples that were reset.
 * `current` is whatever follows the last mark. */
#pragma once

#include "libbase/clock.h"
#include "libdb/read/snapshot.h"

#define OP_CURRENT "current"
#define OP_PREVIOUS "previous"
#define OPERF_DIR "./oprofile_data"
/* As in OProfile, sessions are not rolled up or deleted for their age or their size. */
#define SESSIONS_KEEP (36000 * DAY)
#define SESSIONS_MAX_SIZE (UINT64_C(1000) << 40)

struct named_range {
	char *name;		 /* empty for samples that no longer belong to a session */
	uint64_t after, through; /* as in a db_range */
};

/* The sessions in time order, so `current` is the last. */
struct named_ranges {
	struct named_range *at;
	size_t len, cap;
};

/* Returns the database for a --session-dir: the directory itself, or its sessions.db if the
 * directory holds other files. The caller frees the result. */
char *sessions_database(const char *directory);
bool sessions_exist(const char *database);
/* Fails if this is the system daemon's database. */
MUST_USE struct error *sessions_check_own(const char *database);

MUST_USE struct error *sessions_list(const char *database, struct named_ranges *out);
/* Returns NULL if no session has that name. */
const struct named_range *sessions_find(const struct named_ranges *ranges, const char *name);
void sessions_release(struct named_ranges *ranges);
bool sessions_have_samples(const char *database, const struct named_range *range);

/* Ends `current` under a name, whether a daemon runs or not. */
MUST_USE struct error *sessions_end(const char *database, const char *name);
/* Deletes the epochs that belong to no session, unless a daemon runs. */
MUST_USE struct error *sessions_sweep(const char *database);
