/* Files from the debuginfod servers in $DEBUGINFOD_URLS. Without that, nothing is ever fetched. */
#pragma once

#include "pp/profile/profile.h"

enum debuginfod_kind {
	FETCH_DEBUG,
	FETCH_BINARY,
	FETCH_SOURCE,
};

/* Whether the user has named a server. */
bool debuginfod_is_on(void);
/* Gives the path of the cached file, to be freed; or NULL. Nothing vouches for its bytes. `name` is
 * the path of a source; for other kinds it serves only in messages. */
char *debuginfod_fetch(struct profile *profile, enum debuginfod_kind kind, const char *build_id,
		       const char *name);
void debuginfod_release(struct profile *profile);
