/* The callers and callees of a symbol. */
#pragma once

#include "pp/oprofile/listing/layouts.h"

/* A caller or a callee. */
struct op_neighbour {
	const struct op_symbol *symbol;
	bool is_self; /* this entry stands for the function's own samples */
	uint64_t *counts;
};

struct op_neighbours {
	struct op_neighbour *at;
	size_t len, cap;
	uint64_t *totals;
};

/* The arcs, sorted once by caller and once by callee. */
struct op_graph {
	const struct op_arrangement *arrangement;
	const struct op_layout *layout;
	const struct op_arc **by_caller, **by_callee;
};

struct op_graph graph_of(const struct op_arrangement *arrangement, const struct op_layout *layout);
void graph_release(struct op_graph *graph);
/* Callers come smallest first, and callees largest first. */
void graph_neighbours(const struct op_graph *graph, const struct op_symbol *symbol,
		      bool wants_callees, struct op_neighbours *out);
void neighbours_release(struct op_neighbours *neighbours);
