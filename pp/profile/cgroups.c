#include "pp/profile/cgroups.h"

#include "libbase/text/text.h"

#define CONTAINER_ID_SIZE 64
#define HEX_DIGITS "0123456789abcdef"

char *cgroup_unit(const char *path)
{
	static const char *const kinds[] = { ".service", ".scope", ".socket", ".mount", ".swap" };
	scoped(free_pointer) char *copy = estrdup(path);
	const char *unit = NULL;

	for (char *rest = copy, *name; (name = strsep(&rest, "/"));) {
		/* Docker, Podman, containerd and CRI-O: ID, or RUNTIME-ID.scope. */
		const char *id = strrchr(name, '-') ? strrchr(name, '-') + 1 : name;

		if (strspn(id, HEX_DIGITS) == CONTAINER_ID_SIZE)
			return estrndup(id, SHORT_ID_SIZE);
		for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
			unit = text_ends_with(name, kinds[i]) ? name : unit;
	}
	return unit ? estrdup(unit) : NULL;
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
