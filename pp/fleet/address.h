/* Where a fleet's ClickHouse is, and who logs in. */
#pragma once

#include "libbase/error.h"

#define RELAY_PORT "8470"

struct fleet_address {
	bool is_relay; /* which takes pushes and nothing else, and has no `database` */
	bool is_secure;
	struct texts nodes; /* HOST:PORT; any of them leads to all the data */
	char *database;
};

struct fleet_login {
	char *user, *password; /* NULL if not given */
};

/* Release `out` whatever the result. No error repeats what could be a password. */
MUST_USE struct error *fleet_address_parse(const char *url, struct fleet_address *out);
/* The same, but relay:// and relays:// are accepted too. */
MUST_USE struct error *fleet_destination_parse(const char *url, struct fleet_address *out);
void fleet_address_release(struct fleet_address *address);
/* Whether it is spelt as this machine's loopback. */
bool fleet_node_is_local(const char *node);

/* Refuses to send a password over a network without TLS. */
MUST_USE struct error *fleet_login_check(const struct fleet_address *address,
					 const struct fleet_login *login);
/* From `file`; if that is NULL, from $EVERPROF_CREDENTIALS, or else from the variables that
 * ClickHouse's own client reads. */
MUST_USE struct error *fleet_login_read(const char *file, struct fleet_login *out);
/* A value without its trailing blanks and its quotes, to be freed. */
NOT_NULL char *fleet_unquote(const char *value);
void fleet_login_release(struct fleet_login *login);
