#include "utils/oprofile/daemonrc.h"

#include <pwd.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"
#define PLAIN NAME_LETTERS "abcdefghijklmnopqrstuvwxyz/.,:+-"
#define MAX_EVENTS 64

static const char *const files[] = { "daemonrc", "daemonrc_new" };

static char *directory(void)
{
	const char *home = getenv("HOME");
	const struct passwd *user = home && *home ? NULL : getpwuid(geteuid());

	return eformat("%s/.oprofile", user ? user->pw_dir : home ? home : "");
}

const char *daemonrc_get(const struct daemonrc *rc, const char *name)
{
	for (size_t i = 0; i < rc->pairs.len; i += 2) {
		if (streq(rc->pairs.at[i], name))
			return rc->pairs.at[i + 1];
	}
	return "";
}

bool daemonrc_is_on(const struct daemonrc *rc, const char *name)
{
	const char *value = daemonrc_get(rc, name);

	return *value && !streq(value, "0") && !streq(value, "none");
}

void daemonrc_set(struct daemonrc *rc, const char *name, const char *value)
{
	char *copy = estrdup(value);
	size_t at = 0;

	while (at < rc->pairs.len && !streq(rc->pairs.at[at], name))
		at += 2;
	if (at == rc->pairs.len) {
		vec_add(&rc->pairs, estrdup(name));
		vec_add(&rc->pairs, NULL);
	}
	free(rc->pairs.at[at + 1]);
	rc->pairs.at[at + 1] = copy;
}

/* Unquotes one word as a shell would, but expands and runs nothing. */
static bool unquote(const char *text, struct buf *out)
{
	char quote = 0;

	for (; *text && (quote || !strchr(" \t", *text)); text++) {
		if (*text == '\\' && quote != '\'' && text[1])
			buf_byte(out, (uint8_t) * ++text);
		else if (quote ? *text == quote : *text == '"' || *text == '\'')
			quote = (char)(quote ? 0 : *text);
		else
			buf_byte(out, (uint8_t)*text);
	}
	text += strspn(text, " \t");
	return !quote && (!*text || *text == '#');
}

static bool read_line(const char *line, struct daemonrc *rc)
{
	scoped(buf_release) struct buf value = { 0 };

	line += strspn(line, " \t");
	line += text_after(line, "export ") ? strlen("export ") : 0;
	if (!*line || *line == '#')
		return true;
	scoped(free_pointer) char *name = estrndup(line, strspn(line, NAME_LETTERS "[]"));
	const char *rest = line + strlen(name);

	if (!*name || *rest != '=' || !unquote(rest + 1, &value))
		return false;
	/* Older releases wrote CHOSEN_EVENTS[0]. */
	name[strcspn(name, "]")] = 0;
	if (strchr(name, '['))
		*strchr(name, '[') = '_';
	daemonrc_set(rc, name, buf_text(&value));
	return true;
}

struct error *daemonrc_read(enum daemonrc_file which, struct daemonrc *rc)
{
	scoped(free_pointer) char *home = directory();
	scoped(free_pointer) char *path = eformat("%s/%s", home, files[which]);
	scoped(buf_release) struct buf text = { 0 };
	size_t number = 0;

	if (access(path, F_OK) != 0)
		return NULL;
	TRY(file_read(AT_FDCWD, path, 1 << 20, &text));
	TRY(error_wrap(text_normalise(&text), "%s", path));
	for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n"));) {
		number++;
		if (!read_line(line, rc))
			return error_remedy(
				error_failed("%s, line %zu: it is not NAME=VALUE", path, number),
				"correct it, or delete the file for the defaults");
	}
	return NULL;
}

struct error *daemonrc_write(enum daemonrc_file which, const struct daemonrc *rc)
{
	scoped(free_pointer) char *home = directory();
	scoped(buf_release) struct buf text = { 0 };
	scoped(fd_close) int dir = -1;

	for (size_t i = 0; i < rc->pairs.len; i += 2) {
		buf_printf(&text, "%s=", rc->pairs.at[i]);
		for (const char *at = rc->pairs.at[i + 1]; *at; at++)
			buf_printf(&text, "%s%c", strchr(PLAIN, *at) ? "" : "\\",
				   *at == '\n' ? ' ' : *at);
		buf_byte(&text, '\n');
	}
	if ((errno = dir_make_path(home)) ||
	    (dir = open(home, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return error_remedy(error_os(errno, "cannot keep the settings in %s", home),
				    "set HOME to a directory that you may write");
	TRY(error_wrap(file_replace(dir, files[which], &text), "%s", home));
	if (which == RC_IN_USE)
		unlinkat(dir, files[RC_WAITING], 0);
	return NULL;
}

void daemonrc_get_events(const struct daemonrc *rc, struct texts *out)
{
	for (long i = 0; i < MIN(strtol(daemonrc_get(rc, "NR_CHOSEN"), NULL, 10), MAX_EVENTS);
	     i++) {
		scoped(free_pointer) char *name = eformat("CHOSEN_EVENTS_%ld", i);

		if (*daemonrc_get(rc, name))
			texts_add(out, "%s", daemonrc_get(rc, name));
	}
}

void daemonrc_set_events(struct daemonrc *rc, const struct texts *events)
{
	scoped(free_pointer) char *count = eformat("%zu", events->len);

	daemonrc_set(rc, "NR_CHOSEN", count);
	for (size_t i = 0; i < events->len; i++) {
		scoped(free_pointer) char *name = eformat("CHOSEN_EVENTS_%zu", i);

		daemonrc_set(rc, name, events->at[i]);
	}
}

void daemonrc_release(struct daemonrc *rc)
{
	texts_release(&rc->pairs);
}
