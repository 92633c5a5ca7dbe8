/* Checks the parts of a request to the server, none of which can be trusted. */
#pragma once

#include "libbase/cursor.h"
#include "libbase/error.h"

/* Whether a Host header names one of these hosts, or loopback. The port may differ in a tunnel. */
bool request_host_is_ours(const char *header, const struct texts *hosts);
/* Takes the same time wherever the two differ. `given` may be NULL. */
bool request_token_matches(const char *given, const char *token);
/* Returns the token in an Authorization header, which may be NULL; or NULL if it has none. */
const char *request_bearer(const char *header);

/* Turns one argument of an address into a word of a command line, and appends that. `allowed` lists
 * the options, between spaces; those that take a value end in "=". */
MUST_USE struct error *request_add_word(const char *allowed, struct cursor name,
					struct cursor value, struct texts *words);
