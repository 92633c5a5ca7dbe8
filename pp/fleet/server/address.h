/* Parses the address of a fleet's ClickHouse, and reads the credentials for it. */
#pragma once

#include "libbase/error.h"

#define RELAY_PORT "8470"

struct fleet_address {
	bool is_relay; /* a relay only accepts pushes, and has no `database` */
	bool is_secure;
	struct texts nodes; /* HOST:PORT; any node gives access to all the data */
	char *database;
};

struct fleet_login {
	char *user, *password; /* NULL if not given */
};

/* Release `out` whatever the result. Errors never quote text that could be a password. */
MUST_USE struct error *fleet_address_parse(const char *url, struct fleet_address *out);
/* Like fleet_address_parse(), but also accepts relay:// and relays://. */
MUST_USE struct error *fleet_destination_parse(const char *url, struct fleet_address *out);
void fleet_address_release(struct fleet_address *address);
/* Returns HOST:PORT, with `port` if the text has none, or NULL if the text is malformed. The caller
 * frees it. */
char *fleet_node_parse(const char *node, uint64_t port);
/* Whether the node's host is localhost or a loopback address. Does not resolve names. */
bool fleet_node_is_local(const char *node);

/* Refuses to send a password over a network without TLS. */
MUST_USE struct error *fleet_login_check(const struct fleet_address *address,
					 const struct fleet_login *login);
/* Reads the credentials from `file`. If that is NULL, reads the file that $EVERPROF_CREDENTIALS
 * names, or else $CLICKHOUSE_USER and $CLICKHOUSE_PASSWORD. */
MUST_USE struct error *fleet_login_read(const char *file, struct fleet_login *out);
/* Returns the value without its trailing blanks and its quotes. The caller frees it. */
NOT_NULL char *fleet_unquote(const char *value);
void fleet_login_release(struct fleet_login *login);
