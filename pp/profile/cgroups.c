#include "pp/profile/cgroups.h"

#include "libbase/text/text.h"

char *cgroup_unit(const char *path)
{
	static const char *const kinds[] = { ".service", ".scope", ".socket", ".mount", ".swap" };
	scoped(free_pointer) char *copy = estrdup(path);
	const char *unit = NULL;

	if (cgroup_container_id(path))
		return estrndup(cgroup_container_id(path), SHORT_ID_SIZE);
	for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
		for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
			unit = text_ends_with(name, kinds[i]) ? name : unit;
	}
	return unit ? estrdup(unit) : NULL;
}

char *context_container(const struct db_tables *tables, const struct db_context *context)
{
	const char *id = cgroup_container_id(db_text(tables, context->cgroup));

	if (context->container)
		return estrdup(db_text(tables, context->container));
	return id ? estrndup(id, SHORT_ID_SIZE) : NULL;
}

char *cgroup_readable(const char *path)
{
	struct buf text = { 0 };

	for (const char *at = path; *at;) {
		size_t digits = strspn(at, HEX_DIGITS);
		int escaped = text_after(at, "\\x") && strspn(at + 2, HEX_DIGITS) >= 2
				      ? (int)strtol((char[]){ at[2], at[3], 0 }, NULL, 16)
				      : 0;

		if (escaped && escaped != '/') {
			buf_byte(&text, (uint8_t)escaped);
			at += 4;
		} else {
			buf_put(&text, at,
				digits == CONTAINER_ID_SIZE ? SHORT_ID_SIZE : MAX(digits, 1));
			at += MAX(digits, 1);
		}
	}
	return buf_text(&text);
}
