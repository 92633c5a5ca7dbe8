#include "pp/format/remarks.h"

#define MAX_ALIASES_SHOWN 3

void list_split(const char *list, struct texts *out)
{
	while (*list) {
		size_t len = strcspn(list, LIST_MARK);

		vec_add(out, estrndup(list, len));
		list += len + (list[len] != 0);
	}
}

void json_list(struct json *json, const char *name, const char *list)
{
	scoped(texts_release) struct texts items = { 0 };

	list_split(list, &items);
	json_open(json, name, '[');
	vec_each(item, &items)
		json_text(json, NULL, *item);
	json_close(json, ']');
}

/* Whether an alias only respells the name: __libc_malloc does for malloc, but free_node does not
 * for free. */
static bool respells(const char *alias, const char *name)
{
	return *alias == '_' && !strchr(alias, '(') && strstr(alias, name + strspn(name, "_"));
}

static void put_aliases(struct buf *out, const char *name, const char *list, bool all)
{
	scoped(texts_release) struct texts aliases = { 0 };
	size_t count = 0;

	list_split(list, &aliases);
	vec_each(alias, &aliases) {
		if ((all || !respells(*alias, name)) && (++count <= MAX_ALIASES_SHOWN || all))
			buf_printf(out, "%s%s", count == 1 ? " (also " : ", ", *alias);
	}
	if (count > MAX_ALIASES_SHOWN && !all)
		buf_printf(out, " and %zu more", count - MAX_ALIASES_SHOWN);
	buf_puts(out, count ? ")" : "");
}

void put_symbol_remarks(struct buf *out, const struct profile *profile, uint32_t name,
			struct remarks remarks, bool all)
{
	scoped(texts_release) struct texts callers = { 0 };

	list_split(profile_text(profile, remarks.inlined_into), &callers);
	vec_each(caller, &callers)
		buf_printf(out, "%s into %s", caller == callers.at ? " (inlined" : ",", *caller);
	if (remarks.defined_in)
		buf_printf(out, " (%s)", profile_text(profile, remarks.defined_in));
	put_aliases(out, callers.len ? callers.at[callers.len - 1] : profile_text(profile, name),
		    profile_text(profile, remarks.aliases), all);
	buf_puts(out, callers.len ? ")" : "");
}
