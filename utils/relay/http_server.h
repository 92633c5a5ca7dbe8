/* Serves HTTP requests with a login, one at a time, over libmicrohttpd. */
#pragma once

#include "libbase/cursor.h"
#include "utils/common/http.h"

struct http_service {
	struct http_address address;
	void *context;
	/* Checks the login. Called before the body is read. */
	bool (*admits)(void *context, const char *user, const char *password);
	struct error *(*answer)(void *context, const char *user, struct cursor body,
				struct buf *reply);
};

/* Serves until SIGTERM or SIGINT. If `answer` fails, the reply holds the error's text, and its
 * remedy on a second line. */
MUST_USE struct error *http_serve(const struct http_service *service);
