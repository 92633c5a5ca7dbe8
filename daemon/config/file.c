#include "daemon/config/file.h"

#include <ctype.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"

#define LARGEST_FILE (1 << 20)
#define BLANKS " \t\f\v"

static bool is_comment(const char *at)
{
	return !*at || *at == '#' || *at == ';';
}

/* Cuts the quotes, blanks and comment off what follows the `=`. */
static struct error *isolate_value(char **value)
{
	char *start = *value + strspn(*value, BLANKS);
	char *end = start;

	if (*start == '"' || *start == '\'') {
		end = strchr(start + 1, *start);
		if (!end || !is_comment(end + 1 + strspn(end + 1, BLANKS)))
			return error_remedy(error_usage("the quotes do not enclose the value"),
					    "put one pair around all of it, or none");
		start += 1 + strspn(start + 1, BLANKS);
	} else {
		while (*end && !(is_comment(end) && (end == start || isblank(end[-1]))))
			end++;
	}
	while (end > start && strchr(BLANKS, end[-1]))
		end--;
	*end = 0;
	*value = start;
	return NULL;
}

static struct error *find_option(char *name, const struct cli_option **out)
{
	VEC(const char *) names = { 0 };
	size_t found = 0;

	for (char *at = name; *at; at++)
		*at = (char)(*at == '_' || isblank(*at) ? '-' : tolower((unsigned char)*at));
	if (streq(name, "db") || streq(name, "config"))
		return error_remedy(error_usage("%s cannot be set in a file", name),
				    "give --%s on the command line", name);
	for (const struct cli_option *option = collection_options; option->name; option++)
		vec_add(&names, option->name);
	struct error *err = text_choose("setting", name, names.at, names.len, &found);

	vec_release(&names);
	*out = &collection_options[found];
	return err;
}

static struct error *set(const struct cli_option *option, struct settings *settings,
			 const char *value)
{
	static const char *const answers[] = { "no", "yes", "false", "true", "off", "on" };
	void *field = (char *)settings + option->offset;
	size_t found = 1;

	if (option->argument && !*value)
		return error_remedy(error_usage("the value is empty"),
				    "give one, or delete the line for the default");
	if (option->argument)
		return option->set(field, value);
	if (*value)
		TRY(text_choose("answer", value, answers, ARRAY_LEN(answers), &found));
	/* A collection option without an argument is a flag. Its setter could not clear it. */
	*(bool *)field = found % 2;
	return NULL;
}

static bool is_overruled(const struct cli_option *option)
{
	for (const struct cli_option *rival = collection_options; rival->name; rival++) {
		if (rival->offset == option->offset && cli_was_given(rival))
			return true;
	}
	return false;
}

/* A line that the command line overrules goes to `unused`, so its errors still show. */
static struct error *read_line(struct config *config, char *line, size_t number,
			       struct settings *unused)
{
	const struct cli_option *option = collection_options;

	line += strspn(line, BLANKS);
	if (is_comment(line))
		return NULL;
	line += strspn(line, "-");
	size_t len = strcspn(line, "=:#;");

	if (is_comment(line + len))
		len = strcspn(line, BLANKS);
	char *value = line + len + (line[len] != 0);

	while (len && isblank(line[len - 1]))
		len--;
	scoped(free_pointer) char *name = estrndup(line, len);

	TRY(find_option(name, &option));
	TRY(error_wrap(isolate_value(&value), "%s", name));
	if (!is_overruled(option))
		vec_add(&config->applied, { option, number });
	return error_wrap(set(option, is_overruled(option) ? unused : &config->settings, value),
			  "%s", name);
}

static struct error *read_file(struct config *config)
{
	scoped(fd_close) int fd = file_open_regular(AT_FDCWD, config->path);
	struct settings unused = { 0 };
	size_t number = 0;

	if (fd < 0)
		return error_remedy(error_os(errno, "cannot read %s", config->path),
				    "give --config a readable file, or /dev/null for none");
	TRY(error_wrap(fd_read_all(fd, LARGEST_FILE, &config->text), "%s", config->path));
	TRY(error_wrap(text_normalise(&config->text), "%s", config->path));
	for (char *rest = buf_text(&config->text), *line; (line = strsep(&rest, "\n"));) {
		struct error *err = read_line(config, line, ++number, &unused);

		if (err && !err->remedy)
			err = error_remedy(err, "see 'man everprof.conf'");
		TRY(error_wrap(err, "%s, line %zu", config->path, number));
	}
	return NULL;
}

struct error *config_load(const struct settings *command_line, bool by_default, struct config *out)
{
	static const char *const defaults[] = { "/etc/everprof.conf", SYSCONFDIR "/everprof.conf" };
	const char *path = command_line->config;

	out->settings = *command_line;
	for (size_t i = 0; by_default && !path && i < ARRAY_LEN(defaults); i++)
		path = access(defaults[i], F_OK) == 0 ? defaults[i] : NULL;
	if (!path || streq(path, "/dev/null"))
		return NULL;
	/* Do not resolve links: a link may point to another file by the time of a reload. */
	scoped(free_pointer) char *here = *path == '/' ? NULL : getcwd(NULL, 0);

	out->path = here ? eformat("%s/%s", here, path) : estrdup(path);
	return read_file(out);
}

struct error *config_blame(const struct config *config, struct error *err)
{
	for (size_t i = config->applied.len; err && err->remedy && i--;) {
		const struct config_line *line = &config->applied.at[i];
		scoped(free_pointer) char *spelt = eformat("--%s", line->option->name);

		if (strstr(err->remedy, spelt))
			return error_prefix(err, "%s, line %zu", config->path, line->number);
	}
	return err;
}

void config_release(struct config *config)
{
	free(TAKE(config->path));
	buf_release(&config->text);
	vec_release(&config->applied);
}
