/* Choosing and ordering symbols, and their callers and callees. */
#include <math.h>

#include "libbase/sort.h"
#include "libbase/text.h"
#include "pp/oprofile/layouts.h"

struct ordering {
	const struct op_view *view;
	const struct op_layout *layout;
	bool largest_first; /* of neighbours */
};

void put_percent(struct buf *out, double percent, bool has_sign)
{
	size_t start = out->len;

	if (fabs(percent) <= 0)
		buf_puts(out, "      0");
	else if (fabs(percent) > 0.001)
		buf_printf(out, has_sign ? "%+7.4f" : "%7.4f", percent);
	else
		buf_printf(out, has_sign ? "%+7.1e" : "%7.1e", percent);
	if (!has_sign && percent < 1000)
		out->len = start + 7;
}

const char *rows_path(const struct op_view *view, const struct op_layout *layout, uint32_t path)
{
	const char *text = op_text(view, path);

	return layout->long_names || *text != '/' ? text : path_base(text);
}

double rows_change(const struct op_view *view, const struct op_symbol *symbol, size_t column)
{
	double now = op_percent(symbol->counts[column], view->totals[column]);
	double old = op_percent(symbol->counts[view->columns + column],
				view->totals[view->columns + column]);

	return old > 0 ? (now - old) / old * 100 : now > 0 ? INFINITY : 0;
}

/* One that only the old profile has stands where its old count would. */
static uint64_t leading_count(const struct op_view *view, const struct op_symbol *symbol)
{
	return view->choice->is_diff && !*symbol->counts ? symbol->counts[view->columns]
							 : *symbol->counts;
}

static int compare_by(const struct ordering *by, enum op_sort_key key, const struct op_symbol *a,
		      const struct op_symbol *b)
{
	const struct op_view *view = by->view;

	switch (key) {
	case SORT_SAMPLE:
		return COMPARE(leading_count(view, b), leading_count(view, a));
	case SORT_IMAGE:
		return strcmp(rows_path(view, by->layout, a->image),
			      rows_path(view, by->layout, b->image));
	case SORT_PROGRAM:
		return strcmp(rows_path(view, by->layout, a->program),
			      rows_path(view, by->layout, b->program));
	case SORT_SYMBOL:
		return strcmp(op_text(view, a->name), op_text(view, b->name));
	case SORT_DEBUG:
		return a->line.file != b->line.file
			       ? strcmp(op_text(view, a->line.file), op_text(view, b->line.file))
			       : COMPARE(a->line.number, b->line.number);
	default:
		return COMPARE(a->start + a->base, b->start + b->base);
	}
}

static int compare_from(const struct ordering *by, enum op_sort_key key, const struct op_symbol *a,
			const struct op_symbol *b)
{
	int order = 0;

	for (; !order && key < SORT_KEYS; key++)
		order = compare_by(by, key, a, b);
	return order ? order : COMPARE(a, b);
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct ordering *by = context;
	const struct op_symbol *a = *(const struct op_symbol *const *)left;
	const struct op_symbol *b = *(const struct op_symbol *const *)right;
	int order = 0;

	for (size_t i = 0; !order && i < by->layout->order_len; i++)
		order = compare_by(by, by->layout->order[i], a, b);
	order = order ? order : compare_from(by, SORT_SAMPLE, a, b);
	return by->layout->reversed ? -order : order;
}

static bool is_shown(const struct op_view *view, const struct op_layout *layout,
		     const struct op_symbol *symbol)
{
	if (!view->choice->is_diff)
		return symbol->is_selected &&
		       op_view_reaches(view, symbol->counts, view->totals, layout->threshold);
	for (size_t i = 0; i < view->columns; i++) {
		if (fabs(rows_change(view, symbol, i)) >= layout->threshold)
			return true;
	}
	return false;
}

void rows_choose(const struct op_view *view, const struct op_layout *layout, struct op_rows *out)
{
	struct ordering by = { view, layout, false };

	vec_each(symbol, &view->symbols) {
		if (is_shown(view, layout, symbol))
			vec_add(out, symbol);
	}
	if (out->len)
		qsort_r(out->at, out->len, sizeof(*out->at), compare_rows, &by);
}

void rows_release(struct op_rows *rows)
{
	vec_release(rows);
}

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

static const struct op_arc **sorted_arcs(const struct op_view *view, bool caller_first)
{
	const struct op_arc **arcs = ecalloc(view->arcs.len, sizeof(*arcs));

	for (size_t i = 0; i < view->arcs.len; i++)
		arcs[i] = &view->arcs.at[i];
	qsort_r(arcs, view->arcs.len, sizeof(*arcs), compare_arcs, &caller_first);
	return arcs;
}

struct op_graph graph_of(const struct op_view *view, const struct op_layout *layout)
{
	return (struct op_graph){ view, layout, sorted_arcs(view, true), sorted_arcs(view, false) };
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
	return order ? order : compare_from(by, SORT_IMAGE, a->symbol, b->symbol);
}

void graph_neighbours(const struct op_graph *graph, const struct op_symbol *symbol,
		      bool wants_callees, struct op_neighbours *out)
{
	const struct op_view *view = graph->view;
	const struct op_arc **arcs = wants_callees ? graph->by_caller : graph->by_callee;
	uint64_t number = (uint64_t)(symbol - view->symbols.at);
	struct ordering by = { view, graph->layout, wants_callees };
	size_t kept = 0;

	out->totals = op_counts_new(view);
	for (size_t at = FIRST_WHERE(i, view->arcs.len,
				     ends_of(arcs[i], wants_callees) >> 32 >= number);
	     at < view->arcs.len && ends_of(arcs[at], wants_callees) >> 32 == number; at++) {
		const struct op_symbol *other =
			&view->symbols.at[(uint32_t)ends_of(arcs[at], wants_callees)];

		if (!out->len || out->at[out->len - 1].symbol != other)
			vec_add(out, { other, false, op_counts_new(view) });
		out->at[out->len - 1].counts[arcs[at]->class] += arcs[at]->samples;
	}
	if (wants_callees)
		op_counts_add(view, vec_add(out, { symbol, true, op_counts_new(view) })->counts,
			      symbol->counts);
	vec_each(neighbour, out)
		op_counts_add(view, out->totals, neighbour->counts);
	vec_each(neighbour, out) {
		if (op_view_reaches(view, neighbour->counts, out->totals, graph->layout->threshold))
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
