#include "pp/profile/language.h"

#include <ctype.h>

#include "libbase/text/text.h"
#include "libimage/naming.h"

#define DIGITS "0123456789"
#define SHORTEST_COMMIT 7

bool profile_has_language(const struct profile *profile)
{
	vec_each(image, &profile->tables.images) {
		if (image->kind == DB_IMAGE_LANGUAGE)
			return true;
	}
	return false;
}

void language_spell(struct profile *profile, struct location *location)
{
	struct strpool *strings = &profile->tables.strings;
	scoped(free_pointer) char *text = estrdup(strpool_get(strings, location->raw_name));
	char *file = text;

	strsep(&file, SYMBOL_FILE);
	location->raw_name = location->name = strpool_add(strings, text);
	location->defined_in = strpool_add(strings, file);
}

uint32_t language_add_line(struct profile *profile, uint32_t file, uint64_t address)
{
	if (!file)
		return 0;
	scoped(free_pointer) char *path = estrdup(profile_text(profile, file));

	path_tidy(path);
	struct line line = { .file = strpool_add(&profile->tables.strings, path),
			     .spelt = file,
			     .number = db_language_line(address) };

	return set_intern(&profile->lines, &line) + 1;
}

/* Whether a directory is named after a number, a date or a commit. */
static bool names_release(const char *name)
{
	return strpbrk(name, DIGITS) &&
	       (!name[strspn(name, DIGITS ".-_")] ||
		(strlen(name) >= SHORTEST_COMMIT && !name[strspn(name, DIGITS "abcdef")]));
}

/* Returns where a version such as 2.1.4 starts in a name, or else the name's end. */
static const char *version_in(const char *name)
{
	for (; *name; name++) {
		size_t digits = strspn(name, DIGITS);

		if (digits && name[digits] == '.' && isdigit((unsigned char)name[digits + 1]))
			break;
		name += digits ? digits - 1 : 0;
	}
	return name;
}

char *source_across_releases(const char *path)
{
	scoped(free_pointer) char *copy = estrdup(path);
	struct buf out = { 0 };
	char *rest = copy;

	for (char *name; (name = strsep(&rest, "/")) && rest;) {
		const char *end = names_release(name) ? name : version_in(name);

		buf_printf(&out, "%.*s%s/", (int)(end - name), name, *end ? "*" : "");
	}
	buf_puts(&out, path_base(path));
	return buf_text(&out);
}
