#include "pp/compare/stack_rows.h"

#define NOTABLE_PERCENT 0.5

/* A frame of one stack that counts for a row. */
struct visit {
	uint32_t stack, at;
	uint32_t row;
};

struct known_row {
	uint32_t node, callee;
	uint32_t row; /* plus one */
};

struct side_walk {
	enum side side;
	const struct stacks *stacks;
	VEC(struct visit) visits;
	SET(struct known_row) known;
};

static uint32_t row_of(struct comparer *c, struct side_walk *walk, uint32_t node, uint32_t callee)
{
	struct known_row *known =
		set_entry(&walk->known, (&(struct known_row){ node, callee, 0 }), row);

	if (!known->row)
		known->row =
			comparer_row(c, walk->side, &walk->stacks->nodes.at[node].group, callee) +
			1;
	return known->row - 1;
}

/* Counts each stack for its innermost frame, or else for those in focus, or for all. */
static void add_roots(struct comparer *c, struct side_walk *walk, const struct event_total *event,
		      enum call_view view, bool has_focus)
{
	const struct stacks *stacks = walk->stacks;
	scoped(vec_free) VEC(uint32_t) counted = { 0 }; /* by row: its last stack, plus one */

	for (uint32_t i = 0; i < stacks->list.len; i++) {
		const struct stack *stack = &stacks->list.at[i];

		for (uint32_t at = stack->depth; at--;) {
			uint32_t node = stack_frames(stacks, stack)[at];
			bool is_root =
				view == VIEW_TOTALS ||
				(view == VIEW_CALLERS && has_focus ? stacks->nodes.at[node].in_focus
								   : at + 1 == stack->depth);

			if (!is_root || stacks->nodes.at[node].group.event != event)
				continue;
			uint32_t row = row_of(c, walk, node, 0);

			while (counted.len <= row)
				vec_add(&counted, 0);
			if (counted.at[row] == i + 1)
				continue;
			counted.at[row] = i + 1;
			count_add(&c->out->rows.at[row].counts[walk->side], stack->count);
			if (view == VIEW_CALLERS)
				vec_add(&walk->visits, { i, at, row });
		}
	}
}

static bool is_followed(const struct difference *row, bool follows_noise)
{
	return row->is_significant ||
	       (follows_noise &&
		MAX(row->percent[SIDE_BASE], row->percent[SIDE_NEW]) >= NOTABLE_PERCENT);
}

/* Moves each visit on to its caller, past a function's calls of itself. */
static void add_callers(struct comparer *c, struct side_walk *walk, bool follows_noise)
{
	size_t kept = 0;

	vec_each(visit, &walk->visits) {
		const struct stack *stack = &walk->stacks->list.at[visit->stack];
		const uint32_t *frames = stack_frames(walk->stacks, stack);
		uint32_t at = visit->at;

		while (at && frames[at - 1] == frames[visit->at])
			at--;
		if (!at || !is_followed(&c->out->rows.at[visit->row], follows_noise))
			continue;
		uint32_t row = row_of(c, walk, frames[at - 1], visit->row + 1);

		count_add(&c->out->rows.at[row].counts[walk->side], stack->count);
		c->out->rows.at[row].depth = c->out->rows.at[visit->row].depth + 1;
		walk->visits.at[kept++] = (struct visit){ visit->stack, at - 1, row };
	}
	walk->visits.len = kept;
}

void stack_rows_add(struct comparer *c, const struct stacks stacks[SIDES],
		    const struct event_total *events[SIDES], enum call_view view, bool has_focus,
		    bool follows_noise)
{
	struct side_walk walks[SIDES];

	for (enum side side = 0; side < SIDES; side++) {
		walks[side] = (struct side_walk){ .side = side, .stacks = &stacks[side] };
		add_roots(c, &walks[side], events[side], view, has_focus);
	}
	comparer_weigh(c, c->first_row);
	while (walks[SIDE_BASE].visits.len || walks[SIDE_NEW].visits.len) {
		size_t first = c->out->rows.len;

		for (enum side side = 0; side < SIDES; side++)
			add_callers(c, &walks[side], follows_noise);
		comparer_weigh(c, first);
	}
	for (enum side side = 0; side < SIDES; side++) {
		vec_release(&walks[side].visits);
		set_release(&walks[side].known);
	}
}
