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

/* `option` is the value of --db, or NULL. That no daemon runs is not an error. */
MUST_USE struct error *daemon_client_open(const char *option, struct daemon_client *out);
/* The same, but it is. */
MUST_USE struct error *daemon_client_open_running(const char *option, struct daemon_client *out);
void daemon_client_close(struct daemon_client *daemon_client);

/* Starts a daemon with these options, and returns once it samples. It reports its own failures, on
 * our stderr; `code` is then an exit code for that. */
MUST_USE struct error *daemon_client_launch(char *const *options, size_t count, int *code);
/* Returns once the daemon has gone. */
MUST_USE struct error *daemon_client_stop(const struct daemon_client *daemon_client);
