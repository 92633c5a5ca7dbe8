#include "pp/otlp/settings.h"

#include <ctype.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "pp/fleet/server/address.h"

#define PLAIN "otlp://"
#define SECURE "otlps://"
#define FORM "write " PLAIN "HOST:PORT, or " SECURE " for TLS"
#define PORT 4318
#define PATH "/v1development/profiles"
#define TIMEOUT (30 * SECOND)
#define LONGEST_PATH 1000
#define LONGEST_LIST 65536
#define BLANKS " \t\r\n"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

void otlp_pairs_set(struct otlp_pairs *pairs, const char *key, const char *value)
{
	if (!*value)
		return;
	otlp_each_pair(pair, pairs)
	{
		if (!streq(pair[0], key))
			continue;
		free(pair[1]);
		pair[1] = estrdup(value);
		return;
	}
	texts_add(&pairs->texts, "%s", key);
	texts_add(&pairs->texts, "%s", value);
}

/* Returns the text without the blanks around it. The caller frees it. */
static char *trimmed(const char *text, size_t len)
{
	while (len && strchr(BLANKS, text[len - 1]))
		len--;
	size_t skipped = MIN(strspn(text, BLANKS), len);

	return estrndup(text + skipped, len - skipped);
}

/* Decodes in place. A % that starts no escape stands for itself. Returns false if the result has a
 * control character. */
static bool percent_decode(char *text)
{
	char *out = text;

	for (const char *at = text; *at; out++) {
		bool is_escape = *at == '%' && isxdigit((unsigned char)at[1]) &&
				 isxdigit((unsigned char)at[2]);

		*out = (char)(is_escape ? strtol((char[]){ at[1], at[2], 0 }, NULL, 16) : *at);
		at += is_escape ? 3 : 1;
		if (iscntrl((unsigned char)*out))
			return false;
	}
	*out = 0;
	return true;
}

struct error *otlp_pairs_parse(const char *list, struct otlp_pairs *out)
{
	scoped(texts_release) struct texts items = { 0 };

	if (strlen(list) > LONGEST_LIST)
		return error_usage("it is longer than %s", show_bytes(LONGEST_LIST).text);
	text_split(list, &items);
	for (size_t i = 0; i < items.len; i++) {
		size_t len = strcspn(items.at[i], "=");
		const char *rest = items.at[i] + len + (items.at[i][len] != 0);
		scoped(free_pointer) char *key = trimmed(items.at[i], len);
		scoped(free_pointer) char *value = trimmed(rest, strlen(rest));

		if (!items.at[i][len] || !*key || !percent_decode(key) || !percent_decode(value))
			return error_remedy(
				error_usage("item %zu is not KEY=VALUE, or has a control character",
					    i + 1),
				"write KEY=VALUE,KEY=VALUE, with %%2C for a comma in a value");
		otlp_pairs_set(out, key, value);
	}
	return NULL;
}

void otlp_pairs_release(struct otlp_pairs *pairs)
{
	texts_release(&pairs->texts);
}

/* An environment variable. An empty one counts as not set, and then has no `value`. */
struct variable {
	struct shown name;
	const char *value;
};

static struct variable variable(const char *prefix, const char *rest)
{
	struct variable found = { .name = show_format("%s%s", prefix, rest) };
	const char *value = getenv(found.name.text);

	found.value = value && value[strspn(value, BLANKS)] ? value : NULL;
	return found;
}

/* The setting for profiles takes the place of the one for all signals. */
static struct variable setting(const char *name)
{
	struct variable own = variable("OTEL_EXPORTER_OTLP_PROFILES_", name);

	return own.value ? own : variable("OTEL_EXPORTER_OTLP_", name);
}

/* Container runtimes pass on the quotes and line ends of a file of variables. The caller frees the
 * text. */
static char *unquoted(struct variable from)
{
	scoped(free_pointer) char *text =
		from.value ? trimmed(from.value, strlen(from.value)) : NULL;

	return fleet_unquote(text ?: "");
}

static struct error *read_pairs(struct variable list, struct otlp_pairs *out)
{
	scoped(free_pointer) char *text = unquoted(list);

	return error_wrap(otlp_pairs_parse(text, out), "%s", list.name.text);
}

struct error *otlp_attributes_read(struct otlp_pairs *out)
{
	scoped(free_pointer) char *service = unquoted(variable("OTEL_", "SERVICE_NAME"));

	TRY(read_pairs(variable("OTEL_", "RESOURCE_ATTRIBUTES"), out));
	otlp_pairs_set(out, "service.name", service);
	return NULL;
}

static bool is_secure(const char *url)
{
	return strncasecmp(url, SECURE, strlen(SECURE)) == 0;
}

bool otlp_is_address(const char *url)
{
	return is_secure(url) || strncasecmp(url, PLAIN, strlen(PLAIN)) == 0;
}

static struct error *read_address(const char *url, struct otlp_settings *out)
{
	if (!otlp_is_address(url) || strpbrk(url, "@?"))
		return error_remedy(
			error_usage("a receiver's address takes no user, password or parameter"),
			"any user can read a command line; set OTEL_EXPORTER_OTLP_HEADERS=Authorization=...");
	const char *rest = strstr(url, "//") + 2;
	scoped(free_pointer) char *host = text_lower(estrndup(rest, strcspn(rest, "/")));
	scoped(free_pointer) char *node = fleet_node_parse(host, PORT);
	scoped(free_pointer) char *path = estrdup(rest + strlen(host));

	for (size_t len = strlen(path); len && path[len - 1] == '/';)
		path[--len] = 0;
	if (!node || strlen(path) > LONGEST_PATH || path[strspn(path, LETTERS "/-._~%:")])
		return error_remedy(
			error_usage("the receiver's address has a wrong host, port or path"), FORM);
	out->name = eformat("%s%s%s", node, path, text_ends_with(path, "/profiles") ? "" : PATH);
	out->url = eformat("http%s://%s", is_secure(url) ? "s" : "", out->name);
	out->is_local = fleet_node_is_local(node);
	return NULL;
}

static struct error *read_choice(const char *name, const char *no, const char *yes, bool *out)
{
	struct variable choice = setting(name);
	scoped(free_pointer) char *text = unquoted(choice);
	size_t found = *out;

	if (*text)
		TRY(error_wrap(text_choose("value", text, (const char *[]){ no, yes }, 2, &found),
			       "%s", choice.name.text));
	*out = found;
	return NULL;
}

static bool names_a_secret(const char *header)
{
	static const char *const words[] = {
		"auth", "key", "token", "secret", "password", "cookie"
	};

	for (size_t i = 0; i < ARRAY_LEN(words); i++) {
		if (strcasestr(header, words[i]))
			return true;
	}
	return false;
}

static struct error *read_headers(bool is_private, struct otlp_settings *out)
{
	scoped(otlp_pairs_release) struct otlp_pairs pairs = { 0 };
	struct variable list = setting("HEADERS");

	TRY(read_pairs(list, &pairs));
	if (!is_private)
		TRY(read_choice("INSECURE", "false", "true", &is_private));
	otlp_each_pair(pair, &pairs)
	{
		if (pair[0][strspn(pair[0], LETTERS "-_.")])
			return error_remedy(error_usage("%s: a header's name has a wrong character",
							list.name.text),
					    "write NAME=VALUE,NAME=VALUE, without a colon");
		if (!is_private && names_a_secret(pair[0]))
			return error_remedy(
				error_usage("the header %s would travel in the clear", pair[0]),
				"use " SECURE
				", or set OTEL_EXPORTER_OTLP_INSECURE=true on a network that you trust");
		/* These describe the body, so they are not the user's to choose. */
		if (strncasecmp(pair[0], "Content-", strlen("Content-")) != 0)
			texts_add(&out->headers, "%s: %s", pair[0], pair[1]);
	}
	texts_add(&out->headers, "OTLP-Profiles-Development-Version: 1");
	return NULL;
}

static struct error *read_file_name(const char *name, char **out)
{
	struct variable file = setting(name);

	*out = file.value ? unquoted(file) : NULL;
	if (*out && access(*out, R_OK) != 0)
		return error_remedy(error_usage("%s: cannot read '%s': %s", file.name.text, *out,
						strerror(errno)),
				    "name a PEM file that this user may read");
	return NULL;
}

static struct error *read_timeout(int64_t *out)
{
	struct variable timeout = setting("TIMEOUT");
	scoped(free_pointer) char *text = unquoted(timeout);
	uint64_t milliseconds = TIMEOUT / MILLISECOND;

	if (*text && failed(parse_integer(text, 0, HOUR / MILLISECOND, &milliseconds)))
		return error_remedy(error_usage("%s is not a number of milliseconds, up to an hour",
						timeout.name.text),
				    "write, for example, 10000");
	*out = (int64_t)milliseconds * MILLISECOND ?: HOUR;
	return NULL;
}

struct error *otlp_settings_read(const char *url, struct otlp_settings *out)
{
	TRY(read_address(url, out));
	out->is_gzipped = !out->is_local;
	TRY(read_choice("COMPRESSION", "none", "gzip", &out->is_gzipped));
	TRY(read_timeout(&out->timeout));
	TRY(read_headers(out->is_local || is_secure(url), out));
	if (!is_secure(url))
		return NULL;
	TRY(read_file_name("CERTIFICATE", &out->authority));
	TRY(read_file_name("CLIENT_CERTIFICATE", &out->certificate));
	TRY(read_file_name("CLIENT_KEY", &out->key));
	return out->key && !out->certificate
		       ? error_remedy(error_usage("there is a client's key, but no certificate"),
				      "set OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE too")
		       : NULL;
}

void otlp_settings_release(struct otlp_settings *settings)
{
	free(TAKE(settings->url));
	free(TAKE(settings->name));
	free(TAKE(settings->authority));
	free(TAKE(settings->certificate));
	free(TAKE(settings->key));
	texts_release(&settings->headers);
}
