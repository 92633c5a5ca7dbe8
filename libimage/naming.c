#include "libimage/naming.h"

#include "libbase/sort.h"
#include "libbase/text/text.h"

/* Sorts first the name that a programmer would have written: malloc, not __libc_malloc. */
static int best_first(const void *left, const void *right)
{
	const struct candidate *a = left;
	const struct candidate *b = right;
	int order = COMPARE(a->binding == BINDING_MARKER, b->binding == BINDING_MARKER);

	order = order ? order : COMPARE(a->size == 0, b->size == 0);
	order = order ? order : COMPARE(strspn(a->name, "_"), strspn(b->name, "_"));
	order = order ? order : COMPARE(strchr(a->name, '@') != NULL, strchr(b->name, '@') != NULL);
	order = order ? order : COMPARE(a->binding, b->binding);
	order = order ? order : COMPARE(strlen(a->name), strlen(b->name));
	return order ? order : strcmp(a->name, b->name);
}

static int classic_first(const void *left, const void *right)
{
	const struct candidate *a = left;
	const struct candidate *b = right;
	int order = COMPARE(a->binding >= BINDING_LOCAL, b->binding >= BINDING_LOCAL);

	order = order ? order : COMPARE(*a->name == '_', *b->name == '_');
	order = order ? order : COMPARE(a->binding, b->binding);
	return order ? order : best_first(left, right);
}

/* Whether an alias is worth listing. Other versions of a listed name are not, nor are the aliases
 * that toolchains add for calls within a library. */
static bool adds_a_name(const struct candidate *alias, const struct candidate *const *listed,
			size_t count)
{
	size_t len = strcspn(alias->name, "@");

	for (size_t i = 0; i < count; i++) {
		const char *other = listed[i]->name;

		if (strncmp(other, alias->name, len) == 0 && (!other[len] || other[len] == '@'))
			return false;
	}
	return alias->binding != BINDING_MARKER && !text_after(alias->name, "__GI_") &&
	       !strstr(alias->name, ".localalias");
}

/* Sorts the symbols at one address, best first, and returns the best name with its aliases. */
static const char *spell(struct candidate *same, size_t count, bool is_classic, struct buf *text)
{
	const struct candidate *listed[MAX_ALIASES + 1] = { same };
	size_t len = 1;

	qsort(same, count, sizeof(*same), is_classic ? classic_first : best_first);
	text->len = 0;
	buf_puts(text, same->name);
	for (size_t i = 1; i < count && len < ARRAY_LEN(listed); i++) {
		if (adds_a_name(&same[i], listed, len)) {
			listed[len++] = &same[i];
			buf_puts(text, SYMBOL_ALIAS);
			buf_puts(text, same[i].name);
		}
	}
	return buf_text(text);
}

void candidates_settle(struct candidates *candidates, struct symtab *out)
{
	scoped(buf_release) struct buf text = { 0 };

	sort_by_key(candidates->at, candidates->len, sizeof(*candidates->at));
	for (size_t first = 0, next = 0; first < candidates->len; first = next) {
		struct candidate *best = &candidates->at[first];
		uint64_t size = best->size;

		while (++next < candidates->len && candidates->at[next].start == best->start)
			size = MAX(size, candidates->at[next].size);
		const char *name =
			next - first > 1 ? spell(best, next - first, candidates->is_classic, &text)
					 : best->name;

		if (!size && best->limit > best->start) {
			uint64_t end =
				next < candidates->len ? candidates->at[next].start : UINT64_MAX;

			size = MIN(end, best->limit) - best->start;
		}
		symtab_add(out, best->start, size, name);
	}
	vec_release(candidates);
}

bool name_is_mangled(const char *name)
{
	return text_after(name, "_Z") || text_after(name, "_R");
}
