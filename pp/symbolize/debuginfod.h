/* Fetches files from the servers in $DEBUGINFOD_URLS. If that is unset, nothing is fetched. */
#pragma once

#include "libbase/error.h"

enum debuginfod_kind {
	FETCH_DEBUG,
	FETCH_BINARY,
	FETCH_SOURCE,
};

/* All zeroes is ready for use. */
struct debuginfod {
	void (*progress)(const char *text); /* called during downloads; may be NULL */
	struct debuginfod_state *state;
};

/* Whether the user has named a server. */
bool debuginfod_is_on(void);
/* Returns the path of the cached file, which the caller frees, or NULL. The contents are not
 * verified. For FETCH_SOURCE, `name` is the source's path; otherwise it is only for messages. */
char *debuginfod_fetch(struct debuginfod *debuginfod, struct texts *notes,
		       enum debuginfod_kind kind, const char *build_id, const char *name);
void debuginfod_release(struct debuginfod *debuginfod);
