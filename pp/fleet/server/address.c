#include "pp/fleet/server/address.h"

#include <arpa/inet.h>
#include <ctype.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/read/path.h"

#define FORM "write " DB_FLEET "HOST:PORT/DATABASE, or " DB_FLEET_SECURE " for TLS"
#define RELAY_FORM "write relays://HOST:PORT, or relay:// without TLS"
#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
#define LONGEST_NAME 200
#define LARGEST_FILE 65536
#define BLANKS " \t"

static const char *after_any_case(const char *text, const char *prefix)
{
	return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

char *fleet_node_parse(const char *node, uint64_t port)
{
	size_t len = *node == '[' ? 1 + strspn(node + 1, WORD ":.") : strspn(node, WORD ".");
	bool is_whole = *node != '[' || (node[len] == ']' && ++len);

	if (!is_whole || !len || len > LONGEST_NAME || (node[len] && node[len] != ':') ||
	    (node[len] && failed(parse_integer(node + len + 1, 1, UINT16_MAX, &port))))
		return NULL;
	return eformat("%.*s:%" PRIu64, (int)len, node, port);
}

static struct error *add_node(struct fleet_address *address, const char *text)
{
	uint64_t port = address->is_relay    ? strtoul(RELAY_PORT, NULL, 10)
			: address->is_secure ? 8443
					     : 8123;
	char *node = fleet_node_parse(text, port);

	if (!node)
		return error_remedy(error_usage("the fleet's address has a wrong host or port"),
				    address->is_relay ? RELAY_FORM : FORM);
	vec_add(&address->nodes, node);
	return NULL;
}

static struct error *add_nodes(struct fleet_address *address, const char *list)
{
	scoped(texts_release) struct texts nodes = { 0 };

	text_split(list, &nodes);
	vec_each(node, &nodes)
		TRY(add_node(address, *node));
	return nodes.len ? NULL : add_node(address, "");
}

struct error *fleet_address_parse(const char *url, struct fleet_address *out)
{
	if (strpbrk(url, "@?"))
		return error_remedy(
			error_usage("a fleet's address takes no user, password or parameter"),
			"any user can read a command line; set CLICKHOUSE_USER and CLICKHOUSE_PASSWORD, or name a file with EVERPROF_CREDENTIALS");
	if (!db_is_fleet(url))
		return error_remedy(error_usage("'%s' is not the address of a fleet", url), FORM);
	out->is_secure = after_any_case(url, DB_FLEET_SECURE);
	scoped(free_pointer) char *list = estrdup(strstr(url, "//") + 2);
	char *slash = strchr(list, '/');
	size_t len = slash ? strspn(slash + 1, WORD) : 0;

	if (!len || len > LONGEST_NAME || slash[1 + len + (slash[1 + len] == '/')])
		return error_remedy(
			error_usage(
				"the fleet's address must end in a database's name, of letters, digits, _ and -"),
			FORM);
	out->database = estrndup(slash + 1, len);
	*slash = 0;
	return add_nodes(out, list);
}

struct error *fleet_destination_parse(const char *url, struct fleet_address *out)
{
	const char *secure = after_any_case(url, "relays://");
	const char *rest = secure ?: after_any_case(url, "relay://");

	if (!rest || strpbrk(url, "@?"))
		return fleet_address_parse(url, out);
	scoped(free_pointer) char *list = estrndup(rest, strlen(rest) - text_ends_with(rest, "/"));

	out->is_relay = true;
	out->is_secure = secure;
	return add_nodes(out, list);
}

bool fleet_node_is_local(const char *node)
{
	scoped(free_pointer) char *host = estrndup(node, (size_t)(strrchr(node, ':') - node));
	uint8_t bytes[4];

	return strcasecmp(host, "localhost") == 0 || streq(host, "[::1]") ||
	       (inet_pton(AF_INET, host, bytes) == 1 && bytes[0] == IN_LOOPBACKNET);
}

struct error *fleet_login_check(const struct fleet_address *address,
				const struct fleet_login *login)
{
	vec_each(node, &address->nodes) {
		if (login->password && *login->password && !address->is_secure &&
		    !fleet_node_is_local(*node))
			return error_remedy(
				error_usage("the password would travel to %s in the clear", *node),
				"use %s, or a tunnel from localhost",
				address->is_relay ? "relays://"
						  : DB_FLEET_SECURE " and ClickHouse's https_port");
	}
	return NULL;
}

void fleet_address_release(struct fleet_address *address)
{
	texts_release(&address->nodes);
	free(TAKE(address->database));
}

char *fleet_unquote(const char *value)
{
	size_t len = strlen(value);

	while (len && isblank((unsigned char)value[len - 1]))
		len--;
	if (len >= 2 && (*value == '"' || *value == '\'') && value[len - 1] == *value)
		return estrndup(value + 1, len - 2);
	return estrndup(value, len);
}

/* Returns false if the line is malformed or repeats a field. */
static bool read_line(const char *line, struct fleet_login *out)
{
	line += strspn(line, BLANKS);
	if (!*line || *line == '#')
		return true;
	line = text_after(line, "export ") ?: line;
	line = after_any_case(line, "CLICKHOUSE_") ?: line;
	const char *user = after_any_case(line, "username") ?: after_any_case(line, "user");
	const char *rest = user ?: after_any_case(line, "password");
	char **field = user ? &out->user : &out->password;

	rest = rest ? rest + strspn(rest, BLANKS) : "";
	if ((*rest != '=' && *rest != ':') || *field)
		return false;
	rest += 1 + strspn(rest + 1, BLANKS);
	/* In a password, a # does not start a comment. */
	scoped(free_pointer) char *value = estrndup(rest, user ? strcspn(rest, "#") : strlen(rest));

	*field = fleet_unquote(value);
	return true;
}

static struct error *read_file(const char *file, struct fleet_login *out)
{
	scoped(buf_release) struct buf text = { 0 };
	unsigned number = 0;

	TRY(error_wrap(file_read(AT_FDCWD, file, LARGEST_FILE, &text) ?: text_normalise(&text),
		       "the credentials"));
	for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n"));) {
		number++;
		if (!read_line(line, out))
			return error_remedy(error_usage("%s:%u makes no sense", file, number),
					    "write one line user=NAME and one password=SECRET");
	}
	return out->user || out->password
		       ? NULL
		       : error_remedy(error_usage("%s holds no credentials", file),
				      "write one line user=NAME and one password=SECRET");
}

static char *variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? estrdup(value) : NULL;
}

struct error *fleet_login_read(const char *file, struct fleet_login *out)
{
	scoped(free_pointer) char *named = variable("EVERPROF_CREDENTIALS");

	if (file || named)
		return read_file(file ?: named, out);
	out->user = variable("CLICKHOUSE_USER");
	out->password = variable("CLICKHOUSE_PASSWORD");
	return NULL;
}

void fleet_login_release(struct fleet_login *login)
{
	free(TAKE(login->user));
	free(TAKE(login->password));
}
