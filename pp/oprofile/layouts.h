/* opreport's listings. */
#pragma once

#include "pp/oprofile/view.h"

enum op_sort_key {
	SORT_SAMPLE,
	SORT_IMAGE,
	SORT_PROGRAM,
	SORT_SYMBOL,
	SORT_DEBUG,
	SORT_VMA,
	SORT_KEYS
};

struct op_layout {
	bool details, addresses, accumulated, long_names, no_header, global_percent, reversed;
	double threshold;
	enum op_sort_key order[SORT_KEYS];
	size_t order_len;
	const char *title, *specification; /* for XML */
};

void layout_summary(const struct op_view *view, const struct op_layout *layout, struct buf *out);
/* By symbol; with details, callers or differences as the view and the layout say. */
void layout_symbols(const struct op_view *view, const struct op_layout *layout, struct buf *out);
void layout_xml(struct op_view *view, const struct op_layout *layout, struct buf *out);

/* What they share. */

struct op_rows {
	const struct op_symbol **at;
	size_t len, cap;
};

/* The symbols that reach the threshold, in the layout's order. */
void rows_choose(const struct op_view *view, const struct op_layout *layout, struct op_rows *out);
void rows_release(struct op_rows *rows);
/* How a share has changed, in percent of the old one. */
double rows_change(const struct op_view *view, const struct op_symbol *symbol, size_t column);
/* A path as it is shown. */
const char *rows_path(const struct op_view *view, const struct op_layout *layout, uint32_t path);

/* A caller or a callee. */
struct op_neighbour {
	const struct op_symbol *symbol;
	bool is_self; /* it stands for the function's own samples */
	uint64_t *counts;
};

struct op_neighbours {
	struct op_neighbour *at;
	size_t len, cap;
	uint64_t *totals;
};

/* Both directions of the arcs. */
struct op_graph {
	const struct op_view *view;
	const struct op_layout *layout;
	const struct op_arc **by_caller, **by_callee;
};

struct op_graph graph_of(const struct op_view *view, const struct op_layout *layout);
void graph_release(struct op_graph *graph);
/* Callers come smallest first, and callees largest first. */
void graph_neighbours(const struct op_graph *graph, const struct op_symbol *symbol,
		      bool wants_callees, struct op_neighbours *out);
void neighbours_release(struct op_neighbours *neighbours);

/* Seven characters, unless it has a sign. */
void put_percent(struct buf *out, double percent, bool has_sign);
