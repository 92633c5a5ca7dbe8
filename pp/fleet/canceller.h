/* Stops a query in ClickHouse once the process that asked it has ended, however that happened.
 * ClickHouse would otherwise work on to the end. A process of its own waits for that. */
#pragma once

#include "pp/fleet/server/client.h"

/* A zeroed struct has not been started. */
struct canceller {
	pid_t pid;
	int socket;
};

/* Call it before the client's first request. It gives the client its `tag`. */
MUST_USE struct error *canceller_start(struct canceller *canceller, struct client *client);
/* Says whether queries may be running from now on. */
void canceller_arm(const struct canceller *canceller, bool is_armed);
void canceller_release(struct canceller *canceller);
