#include "pp/fleet/server/client.h"

#include <ctype.h>

#include "libbase/gzip.h"
#include "libbase/text/text.h"

#define LONGEST_COMPLAINT 600

/* Overrides the user's ClickHouse settings, so that no result is silently truncated. */
#define SELECT_SETTINGS                                                                        \
	"&wait_end_of_query=1&skip_unavailable_shards=0&read_overflow_mode=throw"              \
	"&group_by_overflow_mode=throw&result_overflow_mode=throw&timeout_overflow_mode=throw" \
	"&set_overflow_mode=throw&join_overflow_mode=throw&distinct_overflow_mode=throw"       \
	"&max_bytes_before_external_group_by=2000000000&distributed_aggregation_memory_efficient=1"
#define SYNC_SETTING "&insert_distributed_sync=1"
#define INSERT_SETTINGS "&wait_end_of_query=1" SYNC_SETTING

/* ClickHouse's error codes. */
enum complaint {
	UNKNOWN_TABLE = 60,
	UNKNOWN_DATABASE = 81,
	READONLY = 164,
	UNKNOWN_USER = 192,
	WRONG_PASSWORD = 193,
	REQUIRED_PASSWORD = 194,
	SOCKET_TIMEOUT = 209,
	NETWORK_ERROR = 210,
	MEMORY_LIMIT_EXCEEDED = 241,
	ALL_CONNECTION_TRIES_FAILED = 279,
	TABLE_SIZE_EXCEEDS_MAX_DROP_SIZE_LIMIT = 359,
	AUTHENTICATION_FAILED = 516,
	NO_REMOTE_SHARD_AVAILABLE = 519,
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
	case MEMORY_LIMIT_EXCEEDED:
		return "select a shorter range or fewer hosts, or group by fewer keys";
	default:
		return NULL;
	}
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

/* Tries another node only if the request cannot have reached the current one. */
static struct error *send_request(struct client *client, struct buf *parameters,
				  struct http_request request)
{
	const struct texts *nodes = &client->address.nodes;

	request.login = &client->login;
	request.timeout = client->timeout;
	client->lacks_table = client->refused_drop = false;
	for (size_t tried = 1;; tried++) {
		scoped(free_pointer) char *url =
			eformat("http%s://%s/?%s", client->address.is_secure ? "s" : "",
				nodes->at[client->node], buf_text(parameters));

		request.url = url;
		request.is_local = fleet_node_is_local(nodes->at[client->node]);
		client->reply.body.len = 0;
		struct error *err = http_post(&request, &client->reply);

		if (!err && client->reply.status != 200)
			err = client->address.is_relay ? complaint_of_relay(client)
						       : complaint_of(client);
		if (!err || err->kind != ERROR_BUSY || client->is_pinned || tried == nodes->len)
			return error_wrap(err, "%s at %s",
					  client->address.is_relay ? "the relay" : "ClickHouse",
					  nodes->at[client->node]);
		error_free(err);
		client->node = (client->node + 1) % nodes->len;
	}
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
			    (struct http_request){ .attachments = attachments });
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
	return send_request(client, &parameters, (struct http_request){ 0 })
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
			    (struct http_request){ .is_gzipped = true, .body = &packed })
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

	return send_request(client, &parameters, (struct http_request){ .body = body });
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
