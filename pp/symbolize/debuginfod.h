/* Files from the debuginfod servers in $DEBUGINFOD_URLS. Without that, nothing is ever fetched. */
#pragma once

#include "libbase/error.h"

enum debuginfod_kind {
	FETCH_DEBUG,
	FETCH_BINARY,
	FETCH_SOURCE,
};

/* All zeroes is ready for use. */
struct debuginfod {
	void (*progress)(const char *text); /* hears of downloads; may be NULL */
	struct debuginfod_state *state;
};

/* Whether the user has named a server. */
bool debuginfod_is_on(void);
/* Gives the path of the cached file, to be freed; or NULL. Nothing vouches for its bytes. `name` is
 * the path of a source; for other kinds it serves only in messages. */
char *debuginfod_fetch(struct debuginfod *debuginfod, struct texts *notes,
		       enum debuginfod_kind kind, const char *build_id, const char *name);
void debuginfod_release(struct debuginfod *debuginfod);
