#include "pp/fleet/server/client.h"

#include <ctype.h>

#include "libbase/clock.h"
#include "libbase/gzip.h"
#include "libbase/text/text.h"

#define LONGEST_COMPLAINT 600

/* Overrides the user's ClickHouse settings, so that no result is silently truncated. */
#define SELECT_SETTINGS                                                                        \
	"&wait_end_of_query=1&skip_unavailable_shards=0&read_overflow_mode=throw"              \
	"&group_by_overflow_mode=throw&result_overflow_mode=throw&timeout_overflow_mode=throw" \
	"&set_overflow_mode=throw&join_overflow_mode=throw&distinct_overflow_mode=throw"       \
	"&max_bytes_before_external_group_by=2000000000&distributed_aggregation_memory_efficient=1"
/* Writers and readers all use the same replica of a shard, unless it is down or behind. */
#define REPLICA_SETTINGS                                                       \
	"&load_balancing=in_order&max_replica_delay_for_distributed_queries=1" \
	"&fallback_to_stale_replicas_for_distributed_queries=1"
#define FIRST_WAIT (250 * MILLISECOND)
#define MOST_WAITS 3
#define SYNC_SETTING "&insert_distributed_sync=1"
#define INSERT_SETTINGS "&wait_end_of_query=1" SYNC_SETTING

/* ClickHouse's error codes. */
enum complaint {
	ATTEMPT_TO_READ_AFTER_EOF = 32,
	CANNOT_READ_ALL_DATA = 33,
	UNKNOWN_TABLE = 60,
	UNKNOWN_DATABASE = 81,
	READONLY = 164,
	UNKNOWN_USER = 192,
	WRONG_PASSWORD = 193,
	REQUIRED_PASSWORD = 194,
	SOCKET_TIMEOUT = 209,
	NETWORK_ERROR = 210,
	NO_ZOOKEEPER = 225,
	ABORTED = 236,
	MEMORY_LIMIT_EXCEEDED = 241,
	TABLE_IS_READ_ONLY = 242,
	ALL_CONNECTION_TRIES_FAILED = 279,
	TABLE_SIZE_EXCEEDS_MAX_DROP_SIZE_LIMIT = 359,
	QUERY_WAS_CANCELLED = 394,
	AUTHENTICATION_FAILED = 516,
	NO_REMOTE_SHARD_AVAILABLE = 519,
	KEEPER_EXCEPTION = 999,
};

static const char *remedy_for(long code)
{
	switch (code) {
	case UNKNOWN_TABLE:
	case UNKNOWN_DATABASE:
		return "check the database's name; 'everprof push' creates the tables, and with --cluster does so on each node that it is given";
	case READONLY:
		return "pushing needs a user who may write, and reading needs readonly=0 or 2";
	case UNKNOWN_USER:
	case WRONG_PASSWORD:
	case REQUIRED_PASSWORD:
	case AUTHENTICATION_FAILED:
		return "set CLICKHOUSE_USER and CLICKHOUSE_PASSWORD, or name a file with EVERPROF_CREDENTIALS";
	case SOCKET_TIMEOUT:
	case NETWORK_ERROR:
	case ALL_CONNECTION_TRIES_FAILED:
	case NO_REMOTE_SHARD_AVAILABLE:
		return SHARD_REMEDY;
	case NO_ZOOKEEPER:
	case TABLE_IS_READ_ONLY:
	case KEEPER_EXCEPTION:
		return "replicas take rows only while they reach Keeper or ZooKeeper; check <zookeeper> in their configuration, and system.replicas";
	case MEMORY_LIMIT_EXCEEDED:
		return "select a shorter range or fewer hosts, or group by fewer keys";
	default:
		return NULL;
	}
}

static bool is_about_a_node(long code)
{
	static const enum complaint codes[] = {
		ATTEMPT_TO_READ_AFTER_EOF,
		CANNOT_READ_ALL_DATA,
		UNKNOWN_TABLE,
		UNKNOWN_DATABASE,
		SOCKET_TIMEOUT,
		NETWORK_ERROR,
		NO_ZOOKEEPER,
		ABORTED,
		TABLE_IS_READ_ONLY,
		ALL_CONNECTION_TRIES_FAILED,
		QUERY_WAS_CANCELLED,
		KEEPER_EXCEPTION,
	};

	for (size_t i = 0; i < ARRAY_LEN(codes); i++) {
		if (code == codes[i])
			return true;
	}
	return false;
}

static struct error *complaint_of(struct client *client)
{
	char *text = buf_text(&client->reply.body);
	long code = strtol(text_after(text, "Code: ") ?: "", NULL, 10);
	char *kind = strstr(text, "Exception: ");

	text = code && kind ? kind + strlen("Exception: ") : text;
	*(strstr(text, ", e.what()") ?: strchr(text, 0)) = 0;
	for (char *at = text; *at; at++)
		*at = isspace((unsigned char)*at) ? ' ' : *at;
	struct error *err = code ? error_failed("%.*s", LONGEST_COMPLAINT, text)
				 : error_failed("HTTP status %ld: %.*s", client->reply.status,
						LONGEST_COMPLAINT, text);

	client->lacks_table = code == UNKNOWN_TABLE || code == UNKNOWN_DATABASE ||
			      code == ALL_CONNECTION_TRIES_FAILED;
	client->is_node_fault = code ? is_about_a_node(code) : client->reply.status > 500;
	client->refused_drop = code == TABLE_SIZE_EXCEEDS_MAX_DROP_SIZE_LIMIT;
	return remedy_for(code) ? error_remedy(err, "%s", remedy_for(code)) : err;
}

static struct error *complaint_of_relay(struct client *client)
{
	const char *text = buf_text(&client->reply.body);
	const char *remedy = text + strcspn(text, "\n");
	struct error *err = error_failed("%.*s", (int)MIN(remedy - text, LONGEST_COMPLAINT), text);

	return *remedy && remedy[1] ? error_remedy(err, "%.*s", LONGEST_COMPLAINT, remedy + 1)
				    : err;
}

struct error *client_log_in(struct client *client, const char *file)
{
	fleet_login_release(&client->login);
	TRY(fleet_login_read(file, &client->login));
	return fleet_login_check(&client->address, &client->login);
}

static void put_parameter(struct buf *out, const char *name, const char *suffix, const char *value)
{
	buf_printf(out, "%s%s%s=", out->len ? "&" : "", name, suffix);
	for (const unsigned char *at = (const unsigned char *)value; *at; at++)
		buf_printf(out, isalnum(*at) || *at == '_' ? "%c" : "%%%02X", *at);
}

static struct error *send_to_node(struct client *client, struct buf *parameters,
				  struct http_request request)
{
	const char *node = client->address.nodes.at[client->node];
	struct shown id =
		show_format("&query_id=" TAG_FORMAT "%" PRIu64, client->tag, ++client->queries);
	scoped(free_pointer) char *url =
		eformat("http%s://%s/?%s%s%s", client->address.is_secure ? "s" : "", node,
			buf_text(parameters), client->has_replicas ? REPLICA_SETTINGS : "",
			client->tag ? id.text : "");

	request.url = url;
	request.is_local = fleet_node_is_local(node);
	request.login = &client->login;
	request.timeout = client->timeout;
	client->reply.body.len = 0;
	struct error *err = http_post(&request, &client->reply);

	client->is_node_fault = err && !err->remedy; /* the connection broke */
	if (!err && client->reply.status != 200)
		err = client->address.is_relay ? complaint_of_relay(client) : complaint_of(client);
	return error_wrap(err, "%s at %s", client->address.is_relay ? "the relay" : "ClickHouse",
			  node);
}

/* Tries the next node if one cannot be reached. A request that a node's failure broke is sent again
 * if it only reads, or if there are replicas to go on with: readers allow for a repeated insert.
 * With replicas the first node gets a second try, because the failure may have been another's. */
static struct error *send_request(struct client *client, struct buf *parameters,
				  struct http_request request, bool only_reads)
{
	size_t count = client->address.nodes.len;
	size_t tries = client->is_pinned ? 1 : count + client->has_replicas;
	size_t reported = client->node;
	struct error *report = NULL;

	client->lacks_table = client->refused_drop = false;
	for (;; client->node = (client->node + 1) % count) {
		struct error *err = send_to_node(client, parameters, request);

		if (!err) {
			error_free(report);
			return NULL;
		}
		bool is_down = err->kind == ERROR_BUSY;

		/* What a node said tells more than that another is down. */
		if (is_down && report && report->kind != ERROR_BUSY) {
			error_free(err);
		} else {
			error_free(report);
			report = err;
			reported = client->node;
		}
		if (!--tries ||
		    !(is_down || (client->is_node_fault && (only_reads || client->has_replicas))))
			break;
	}
	client->node = reported;
	return report;
}

static struct error *send_query(struct client *client, const char *sql, const char *settings,
				const struct attachments *attachments)
{
	scoped(buf_release) struct buf parameters = { 0 };

	put_parameter(&parameters, "query", "", sql);
	buf_puts(&parameters, settings);
	put_parameter(&parameters, "database", "", client->address.database);
	attachments = attachments && attachments->len ? attachments : NULL;
	for (size_t i = 0; attachments && i < attachments->len; i++) {
		put_parameter(&parameters, attachments->at[i].name, "_structure",
			      attachments->at[i].columns);
		put_parameter(&parameters, attachments->at[i].name, "_format", "RowBinary");
	}
	return send_request(client, &parameters,
			    (struct http_request){ .attachments = attachments },
			    text_after(sql, "SELECT"));
}

struct error *client_select(struct client *client, const struct attachments *attachments,
			    struct cursor *rows, const char *format, ...)
{
	scoped(free_pointer) char *select = FORMATTED(format);
	scoped(free_pointer) char *sql = eformat("%s FORMAT RowBinary", select);

	TRY(send_query(client, sql, SELECT_SETTINGS, attachments));
	*rows = cursor_of(&client->reply.body);
	return NULL;
}

struct error *client_select_number(struct client *client, uint64_t *out, const char *format, ...)
{
	scoped(free_pointer) char *sql = FORMATTED(format);
	struct cursor c;

	TRY(client_select(client, NULL, &c, "%s", sql));
	*out = cursor_left(&c) ? cursor_fixed(&c, sizeof(*out), false) : 0;
	return client_check(client, &c);
}

bool client_awaits_rows(const struct client *client, unsigned *waits)
{
	if (!client->has_replicas || *waits == MOST_WAITS)
		return false;
	struct timespec pause = ns_timespec(FIRST_WAIT << (*waits)++);

	nanosleep(&pause, NULL);
	return true;
}

/* Fails unless the reply is empty. Another web server may answer 200 to anything, but not with an
 * empty page. */
static struct error *check_silence(const struct client *client)
{
	return client_check(client, &(struct cursor){ .overrun = client->reply.body.len });
}

struct error *client_do(struct client *client, const char *format, ...)
{
	scoped(buf_release) struct buf parameters = { 0 };
	scoped(free_pointer) char *sql = FORMATTED(format);

	put_parameter(&parameters, "query", "", sql);
	return send_request(client, &parameters, (struct http_request){ 0 }, false)
		       ?: check_silence(client);
}

struct error *client_insert(struct client *client, const char *target, const struct buf *rows)
{
	scoped(buf_release) struct buf parameters = { 0 };
	scoped(buf_release) struct buf packed = { 0 };
	scoped(free_pointer) char *sql = eformat("INSERT INTO %s FORMAT RowBinary", target);

	if (!rows->len)
		return NULL;
	put_parameter(&parameters, "query", "", sql);
	buf_puts(&parameters, INSERT_SETTINGS);
	put_parameter(&parameters, "database", "", client->address.database);
	gzip_put(&packed, rows, true);
	return send_request(client, &parameters,
			    (struct http_request){ .is_gzipped = true, .body = &packed }, false)
		       ?: check_silence(client);
}

struct error *client_insert_select(struct client *client, const char *target,
				   const struct attachments *attachments, const char *select)
{
	scoped(free_pointer) char *sql = eformat("INSERT INTO %s %s", target, select);

	return send_query(client, sql, SELECT_SETTINGS SYNC_SETTING, attachments)
		       ?: check_silence(client);
}

struct error *client_call_relay(struct client *client, const struct buf *body)
{
	scoped(buf_release) struct buf parameters = { 0 };

	return send_request(client, &parameters, (struct http_request){ .body = body }, false);
}

struct error *client_check(const struct client *client, const struct cursor *rows)
{
	if (!rows->overrun)
		return NULL;
	return error_remedy(error_corrupt("the answer from %s makes no sense",
					  client->address.nodes.at[client->node]),
			    "check that this is %s",
			    client->address.is_relay
				    ? "the port of 'everprof relay'"
				    : "ClickHouse's HTTP port, and a database of Everprof's");
}

void client_release(struct client *client)
{
	fleet_address_release(&client->address);
	fleet_login_release(&client->login);
	buf_release(&client->reply.body);
}
