#include "pp/serve/request.h"

#include <nettle/memops.h>

#include "libbase/text/text.h"
#include "pp/fleet/server/address.h"

bool request_host_is_ours(const char *header, const struct texts *hosts)
{
	const char *colon = strrchr(header, ':');
	bool has_port = colon && !colon[1 + strspn(colon + 1, "0123456789")];
	scoped(free_pointer) char *host =
		estrndup(header, has_port ? (size_t)(colon - header) : strlen(header));
	scoped(free_pointer) char *node = eformat("%s:0", host);

	vec_each(ours, hosts) {
		if (strcasecmp(*ours, host) == 0)
			return true;
	}
	return fleet_node_is_local(node);
}

bool request_token_matches(const char *given, const char *token)
{
	return given && strlen(given) == strlen(token) && memeql_sec(given, token, strlen(token));
}

const char *request_bearer(const char *header)
{
	static const char scheme[] = "Bearer ";

	if (!header || strncasecmp(header, scheme, strlen(scheme)) != 0)
		return NULL;
	return header + strlen(scheme) + strspn(header + strlen(scheme), " ");
}

/* Returns the bytes as a string, which the caller frees; or NULL if they hold a NUL. */
static char *text_of(struct cursor bytes)
{
	if (!bytes.len)
		return estrdup("");
	return memchr(bytes.data, 0, bytes.len) ? NULL
						: estrndup((const char *)bytes.data, bytes.len);
}

static struct error *add_flag(const char *name, const char *value, struct texts *words)
{
	if (!*value || streq(value, "1") || strcasecmp(value, "true") == 0)
		texts_add(words, "--%s", name);
	else if (!streq(value, "0") && strcasecmp(value, "false") != 0)
		return error_remedy(
			error_usage("'%s' is not a value of the flag '%s'", value, name),
			"write %s=1 or %s=0", name, name);
	return NULL;
}

struct error *request_add_word(const char *allowed, struct cursor name, struct cursor value,
			       struct texts *words)
{
	scoped(free_pointer) char *option = text_of(name);
	scoped(free_pointer) char *text = text_of(value);
	scoped(free_pointer) char *list = estrdup(allowed);
	scoped(buf_release) struct buf choices = { 0 };

	if (!option || !text)
		return error_usage("an option holds a NUL");
	for (char *rest = list, *each; (each = strsep(&rest, " "));) {
		bool takes_value = text_ends_with(each, "=");

		each[strcspn(each, "=")] = 0;
		if (streq(each, option) && !takes_value)
			return add_flag(option, text, words);
		if (streq(each, option)) {
			texts_add(words, "--%s=%s", option, text);
			return NULL;
		}
		buf_printf(&choices, "%s%s", choices.len ? ", " : "", each);
	}
	return error_remedy(error_usage("a request cannot have the option '%s'", option),
			    "the choices are %s", buf_text(&choices));
}
