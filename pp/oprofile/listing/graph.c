#include "pp/oprofile/listing/graph.h"

#include "libbase/sort.h"

struct ordering {
	const struct op_arrangement *arrangement;
	const struct op_layout *layout;
	bool largest_first;
};

static uint64_t ends_of(const struct op_arc *arc, bool caller_first)
{
	return caller_first ? (uint64_t)arc->caller << 32 | arc->callee
			    : (uint64_t)arc->callee << 32 | arc->caller;
}

static int compare_arcs(const void *left, const void *right, void *caller_first)
{
	return COMPARE(ends_of(*(const struct op_arc *const *)left, *(bool *)caller_first),
		       ends_of(*(const struct op_arc *const *)right, *(bool *)caller_first));
}

static const struct op_arc **sorted_arcs(const struct op_arrangement *arrangement,
					 bool caller_first)
{
	const struct op_arc **arcs = ecalloc(arrangement->arcs.len, sizeof(*arcs));

	for (size_t i = 0; i < arrangement->arcs.len; i++)
		arcs[i] = &arrangement->arcs.at[i];
	qsort_r(arcs, arrangement->arcs.len, sizeof(*arcs), compare_arcs, &caller_first);
	return arcs;
}

struct op_graph graph_of(const struct op_arrangement *arrangement, const struct op_layout *layout)
{
	return (struct op_graph){ arrangement, layout, sorted_arcs(arrangement, true),
				  sorted_arcs(arrangement, false) };
}

void graph_release(struct op_graph *graph)
{
	free(graph->by_caller);
	free(graph->by_callee);
}

static int compare_neighbours(const void *left, const void *right, void *context)
{
	const struct ordering *by = context;
	const struct op_neighbour *a = left;
	const struct op_neighbour *b = right;
	int order = by->largest_first ? COMPARE(*b->counts, *a->counts)
				      : COMPARE(*a->counts, *b->counts);

	order = order ? order : COMPARE(a->is_self, b->is_self);
	return order ? order
		     : rows_compare(by->arrangement, by->layout, SORT_IMAGE, a->symbol, b->symbol);
}

void graph_neighbours(const struct op_graph *graph, const struct op_symbol *symbol,
		      bool wants_callees, struct op_neighbours *out)
{
	const struct op_arrangement *arrangement = graph->arrangement;
	const struct op_arc **arcs = wants_callees ? graph->by_caller : graph->by_callee;
	uint64_t number = (uint64_t)(symbol - arrangement->symbols.at);
	struct ordering by = { arrangement, graph->layout, wants_callees };
	size_t kept = 0;

	out->totals = op_counts_new(arrangement);
	for (size_t at = FIRST_WHERE(i, arrangement->arcs.len,
				     ends_of(arcs[i], wants_callees) >> 32 >= number);
	     at < arrangement->arcs.len && ends_of(arcs[at], wants_callees) >> 32 == number; at++) {
		const struct op_symbol *other =
			&arrangement->symbols.at[(uint32_t)ends_of(arcs[at], wants_callees)];

		if (!out->len || out->at[out->len - 1].symbol != other)
			vec_add(out, { other, false, op_counts_new(arrangement) });
		out->at[out->len - 1].counts[arcs[at]->class] += arcs[at]->samples;
	}
	if (wants_callees)
		op_counts_add(arrangement,
			      vec_add(out, { symbol, true, op_counts_new(arrangement) })->counts,
			      symbol->counts);
	vec_each(neighbour, out)
		op_counts_add(arrangement, out->totals, neighbour->counts);
	vec_each(neighbour, out) {
		if (op_arrangement_reaches(arrangement, neighbour->counts, out->totals,
					   graph->layout->threshold))
			out->at[kept++] = *neighbour;
		else
			free(neighbour->counts);
	}
	if ((out->len = kept))
		qsort_r(out->at, out->len, sizeof(*out->at), compare_neighbours, &by);
}

void neighbours_release(struct op_neighbours *neighbours)
{
	vec_each(neighbour, neighbours)
		free(neighbour->counts);
	vec_release(neighbours);
	free(TAKE(neighbours->totals));
}
