/* SQL over ClickHouse's HTTP interface. */
#pragma once

#include "libbase/cursor.h"
#include "pp/fleet/http.h"

#define SHARD_REMEDY "a shard is down or lacks the tables; try again when it is back"

/* Set the first three, and leave the rest zero. */
struct client {
	struct fleet_address address;
	struct fleet_login login;
	long timeout; /* seconds */

	size_t node;	  /* the one that is asked */
	bool is_pinned;	  /* to that node, even if it is down */
	bool lacks_table; /* as the last error said; or a database */
	struct http_reply reply;
};

/* Reads the credentials again, so that a password can change under a running service. `file` is as
 * for fleet_login_read(). */
MUST_USE struct error *client_log_in(struct client *client, const char *file);
/* `attachments` may be NULL. The rows last until the next call. */
MUST_USE PRINTF(4) struct error *client_select(struct client *client,
					       const struct attachments *attachments,
					       struct cursor *rows, const char *format, ...);
/* A statement without a result. It runs outside the database, so must name that. */
MUST_USE PRINTF(2) struct error *client_do(struct client *client, const char *format, ...);
/* `target` is a table and its columns. It returns once every shard has its rows. */
MUST_USE struct error *client_insert(struct client *client, const char *target,
				     const struct buf *rows);
/* For a relay, whose answer is then in `reply`. */
MUST_USE struct error *client_call_relay(struct client *client, const struct buf *body);
/* After the last row has been read. */
MUST_USE struct error *client_check(const struct client *client, const struct cursor *rows);
void client_release(struct client *client);
