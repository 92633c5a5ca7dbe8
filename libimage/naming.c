#include "libimage/naming.h"

static int by_start(const void *left, const void *right)
{
	return COMPARE(((const struct candidate *)left)->start,
		       ((const struct candidate *)right)->start);
}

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

static bool is_sorted(const struct candidates *candidates)
{
	for (size_t i = 1; i < candidates->len; i++) {
		if (candidates->at[i - 1].start > candidates->at[i].start)
			return false;
	}
	return true;
}

void candidates_settle(struct candidates *candidates, struct symtab *out)
{
	if (!is_sorted(candidates))
		vec_sort(candidates, by_start);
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
