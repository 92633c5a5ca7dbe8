#include "pp/annotate/line_costs.h"

#include "pp/profile/inlining.h"

static struct line_cost *cost_of(struct line_costs *costs, const struct profile *profile,
				 const struct line *line)
{
	struct line_cost key = { 0 };

	if (line)
		key = (struct line_cost){ .file = line->file,
					  .number = line->number,
					  .line = (uint32_t)(line - profile->lines.at) + 1 };
	return set_entry(costs, &key, line);
}

/* Recursive code may be inlined through one line twice, but its samples count there only once. */
static bool recurs_further_out(const struct profile *profile, const struct line *site)
{
	for (const struct line *outer = site; outer->call_site;) {
		outer = &profile->lines.at[outer->call_site - 1];
		if (outer->file == site->file && outer->number == site->number)
			return true;
	}
	return false;
}

void line_costs_add(struct line_costs *costs, const struct profile *profile,
		    const struct function *function)
{
	if (function->first_line)
		cost_of(costs, profile, outermost_line(profile, function->first_line));
	vec_each(spot, &function->spots) {
		const struct line *line = profile_line(profile, spot->line);

		if (spot->calls_for_line.samples)
			count_add(&cost_of(costs, profile, outermost_line(profile, spot->line))
					   ->calls,
				  spot->calls_for_line);
		if (!spread_samples(&spot->count))
			continue;
		spread_add(&cost_of(costs, profile, line)->own, &spot->count);
		while (line && line->call_site) {
			line = &profile->lines.at[line->call_site - 1];
			if (!recurs_further_out(profile, line))
				spread_add(&cost_of(costs, profile, line)->inlined, &spot->count);
		}
	}
}

static int by_line(const void *left, const void *right)
{
	const struct line_cost *a = left;
	const struct line_cost *b = right;

	return COMPARE(a->file, b->file) ?: COMPARE(a->number, b->number);
}

void line_costs_sort(struct line_costs *costs)
{
	hash_index_release(&costs->index);
	vec_sort(costs, by_line);
}

void line_costs_release(struct line_costs *costs)
{
	set_release(costs);
}
