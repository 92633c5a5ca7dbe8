/* A command's connection to the daemon of a database. */
#pragma once

#include "daemon/service/control.h"

struct daemon_client {
	const char *database;
	int dir;
	int socket; /* -1 if no daemon runs */
	int pid;
};

#define DAEMON_CLIENT_NONE ((struct daemon_client){ .dir = -1, .socket = -1 })

/* `option` is the value of --db, or NULL. Succeeds even if no daemon is running. */
MUST_USE struct error *daemon_client_open(const char *option, struct daemon_client *out);
/* Like daemon_client_open(), but fails if no daemon is running. */
MUST_USE struct error *daemon_client_open_running(const char *option, struct daemon_client *out);
void daemon_client_close(struct daemon_client *client);

/* Starts a daemon with these options, and returns once it is sampling. If the daemon fails, it
 * prints the reason on our stderr, and `code` is set to the exit code to use. */
MUST_USE struct error *daemon_client_launch(char *const *options, size_t count, int *code);
/* Stops the daemon, and waits for it to exit. */
MUST_USE struct error *daemon_client_stop(const struct daemon_client *client);
