#include "pp/fleet/push/accounts.h"

#include <nettle/memops.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libimage/digest.h"
#include "pp/fleet/server/address.h"

#define LARGEST_FILE (64 << 20)
#define SHORTEST_PASSWORD 12
#define BLANKS " \t"
#define FORM "write one line NAME=PASSWORD for each host"

/* A comment may follow a password in quotes. Without quotes, a # after a blank could mean either.
 */
static struct error *cut_comment(char *value)
{
	char *closing = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;

	if (closing && closing[1 + strspn(closing + 1, BLANKS)] == '#')
		closing[1] = 0;
	else if (!closing && (strstr(value, " #") || strstr(value, "\t#")))
		return error_remedy(
			error_usage("the # may start a comment, or belong to the password"),
			"put the password in quotes");
	return NULL;
}

static struct error *read_line(char *line, struct accounts *out)
{
	size_t len = strcspn(line, BLANKS "=:");
	char *rest = line + len + strspn(line + len, BLANKS);

	if (!len || len > LONGEST_HOST || (*rest != '=' && *rest != ':'))
		return error_remedy(error_usage("the line makes no sense"), FORM);
	rest += 1 + strspn(rest + 1, BLANKS);
	TRY(cut_comment(rest));
	scoped(free_pointer) char *name = estrndup(line, len);
	scoped(free_pointer) char *password = fleet_unquote(rest);
	size_t known = strpool_size(&out->names);
	char digest[IMAGE_ID_TEXT];

	if (strlen(password) < SHORTEST_PASSWORD)
		return error_remedy(
			error_usage("the password has fewer than %d characters", SHORTEST_PASSWORD),
			"make one with 'openssl rand -hex 16'");
	if (strpool_add(&out->names, name) < known)
		return error_remedy(error_usage("%s is listed twice", name), FORM);
	image_id_of_bytes(password, strlen(password), digest);
	buf_put(&out->digests, digest, sizeof(digest));
	return NULL;
}

struct error *accounts_read(const char *file, struct accounts *out)
{
	scoped(buf_release) struct buf text = { 0 };
	unsigned number = 0;

	TRY(error_wrap(file_read(AT_FDCWD, file, LARGEST_FILE, &text) ?: text_normalise(&text),
		       "the list of hosts"));
	for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n"));) {
		number++;
		line += strspn(line, BLANKS);
		if (*line && *line != '#')
			TRY(error_wrap(read_line(line, out), "%s:%u", file, number));
	}
	return NULL;
}

struct error *accounts_expect_some(const struct accounts *accounts, const char *file)
{
	if (!accounts->digests.len)
		return error_remedy(error_usage("%s lists no host", file), FORM);
	return NULL;
}

bool accounts_admit(const struct accounts *accounts, const char *name, const char *password)
{
	uint32_t number = strpool_find(&accounts->names, name);
	char digest[IMAGE_ID_TEXT];

	image_id_of_bytes(password, strlen(password), digest);
	return number && memeql_sec(digest, accounts->digests.data + (number - 1) * sizeof(digest),
				    sizeof(digest));
}

void accounts_release(struct accounts *accounts)
{
	strpool_release(&accounts->names);
	buf_release(&accounts->digests);
}
