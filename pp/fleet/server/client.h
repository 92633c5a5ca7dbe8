/* SQL over ClickHouse's HTTP interface. */
#pragma once

#include "libbase/cursor.h"
#include "pp/fleet/server/http.h"

/* How the ids of the queries of a client with a `tag` begin. */
#define TAG_FORMAT "everprof-%016" PRIx64 "-"
#define SHARD_REMEDY "a shard is down or lacks the tables; try again when it is back"

/* Set `address`, `login` and `timeout`, and leave the rest zero. */
struct client {
	struct fleet_address address;
	struct fleet_login login;
	long timeout; /* seconds */
	uint64_t tag; /* may stay 0 */

	size_t node;	    /* the index of the node that gets the requests */
	bool is_pinned;	    /* never try another node, even if this one is down */
	bool has_replicas;  /* a request that a node's failure broke is sent again */
	bool has_visited;   /* every replica that runs was found to have the tables */
	bool is_node_fault; /* the last error was about a node, and not about the request */
	bool lacks_table;   /* the last error was about a missing table or database */
	bool refused_drop;  /* the last error was about a partition that is too large to drop */
	uint64_t queries;   /* how many it has sent */
	struct http_reply reply;
};

/* Reads the credentials again, so that a password can change under a running service. `file` is as
 * for fleet_login_read(). */
MUST_USE struct error *client_log_in(struct client *client, const char *file);
/* Runs a SELECT. `attachments` may be NULL. The rows stay valid until the next request. */
MUST_USE PRINTF(4) struct error *client_select(struct client *client,
					       const struct attachments *attachments,
					       struct cursor *rows, const char *format, ...);
/* Runs a SELECT that gives one UInt64. If it gives no row, `out` is 0. */
MUST_USE PRINTF(3) struct error *client_select_number(struct client *client, uint64_t *out,
						      const char *format, ...);
/* For a reader that has found a commit without all its rows. A replica may get them a moment
 * later. Returns whether it has waited, so that asking again is of use. `waits` starts at 0. */
bool client_awaits_rows(const struct client *client, unsigned *waits);
/* Runs a statement without a result. It has no default database, so it must name the database. */
MUST_USE PRINTF(2) struct error *client_do(struct client *client, const char *format, ...);
/* `target` is a table and its columns. Returns once every shard has its rows. */
MUST_USE struct error *client_insert(struct client *client, const char *target,
				     const struct buf *rows);
/* Like client_insert(), with the rows that a SELECT gives. */
MUST_USE struct error *client_insert_select(struct client *client, const char *target,
					    const struct attachments *attachments,
					    const char *select);
/* Sends a request to a relay. The answer is left in the client's `reply`. */
MUST_USE struct error *client_call_relay(struct client *client, const struct buf *body);
/* Fails if the rows were malformed. Call it after reading the last row. */
MUST_USE struct error *client_check(const struct client *client, const struct cursor *rows);
void client_release(struct client *client);
