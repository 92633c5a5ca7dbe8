/* The HTTP side of `everprof serve`: admits requests, and hands their queries to jobs. */
#pragma once

#include "utils/common/http.h"
#include "utils/serve/routes.h"

struct server_settings {
	struct served served;
	struct texts hosts; /* further names that a Host header may have */
	uint64_t max_memory;
};

/* Prints the page's address, and serves until SIGTERM or SIGINT. Queries inherit only the
 * descriptors that are lower than the listener's, and those that they open. */
MUST_USE struct error *server_run(struct server_settings *settings, struct http_listener *listener);
