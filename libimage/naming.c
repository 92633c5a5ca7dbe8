#include "libimage/naming.h"

#include "libbase/sort.h"

/* The name that a programmer would have written: malloc, not __libc_malloc. */
static bool is_better(const struct candidate *a, const struct candidate *b)
{
	int order = COMPARE(a->binding == BINDING_MARKER, b->binding == BINDING_MARKER);

	order = order ? order : COMPARE(a->size == 0, b->size == 0);
	order = order ? order : COMPARE(strspn(a->name, "_"), strspn(b->name, "_"));
	order = order ? order : COMPARE(strchr(a->name, '@') != NULL, strchr(b->name, '@') != NULL);
	order = order ? order : COMPARE(a->binding, b->binding);
	order = order ? order : COMPARE(strlen(a->name), strlen(b->name));
	return (order ? order : strcmp(a->name, b->name)) < 0;
}

void candidates_settle(struct candidates *candidates, struct symtab *out)
{
	sort_by_key(candidates->at, candidates->len, sizeof(*candidates->at));
	for (size_t next = 0; next < candidates->len;) {
		const struct candidate *best = &candidates->at[next];
		uint64_t size = best->size;

		while (++next < candidates->len && candidates->at[next].start == best->start) {
			size = MAX(size, candidates->at[next].size);
			if (is_better(&candidates->at[next], best))
				best = &candidates->at[next];
		}
		if (!size && best->limit > best->start) {
			uint64_t end =
				next < candidates->len ? candidates->at[next].start : UINT64_MAX;

			size = MIN(end, best->limit) - best->start;
		}
		symtab_add(out, best->start, size, best->name);
	}
	vec_release(candidates);
}
