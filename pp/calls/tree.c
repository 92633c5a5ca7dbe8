#include "pp/calls/tree.h"

#include "libbase/sort.h"

/* A position in one stack, which advances as the tree grows. */
struct path {
	uint64_t node; /* the node at that position */
	uint32_t stack;
	uint32_t at;
};

struct branch {
	struct group row;
	uint32_t node;
	size_t first, end; /* its paths */
};

struct branches {
	struct branch *at;
	size_t len, cap;
};

struct growth {
	const struct stacks *stacks;
	const struct tree_settings *settings;
	VEC(struct path) paths;
	struct groups *out;
};

static int hottest_first(const void *left, const void *right, void *growth)
{
	const struct stacks *stacks = ((const struct growth *)growth)->stacks;
	const struct branch *a = left;
	const struct branch *b = right;
	int order =
		COMPARE(a->row.event, b->row.event) ?: count_compare(a->row.total, b->row.total);

	order = order ?: count_compare(a->row.count, b->row.count);
	return order ?: group_compare_values(stacks->profile, stacks->by, &a->row, &b->row);
}

static int by_own_cost(const void *left, const void *right, void *growth)
{
	const struct group *a = &((const struct branch *)left)->row;
	const struct group *b = &((const struct branch *)right)->row;
	int order = COMPARE(a->event, b->event) ?: count_compare(a->count, b->count);

	return order ?: hottest_first(left, right, growth);
}

static bool is_notable(const struct growth *g, const struct group *row, struct count count)
{
	return count_percent(count, row->event->selected) >= g->settings->threshold;
}

/* Moves a path past its node, and past that node's calls of itself. Returns false at the end of the
 * stack. */
static bool advance(const struct growth *g, struct path *path)
{
	const struct stack *stack = &g->stacks->list.at[path->stack];
	const uint32_t *frames = stack_frames(g->stacks, stack);
	uint32_t direction = g->settings->view == VIEW_CALLERS ? UINT32_MAX : 1;

	while (path->at < stack->depth && frames[path->at] == path->node)
		path->at += direction;
	if (path->at >= stack->depth)
		return false;
	path->node = frames[path->at];
	return true;
}

/* Whether a path's samples count as its row's own. In a tree of callers, they do if they fell in
 * the root function itself. */
static bool is_own(const struct growth *g, struct path path, uint32_t root)
{
	const struct stack *stack = &g->stacks->list.at[path.stack];

	if (g->settings->view == VIEW_CALLEES)
		return !advance(g, &path);
	return stack_frames(g->stacks, stack)[stack->depth - 1] == root;
}

/* Sums the paths from `first` up to `end` by their nodes. `root` is UINT32_MAX for the roots. */
static void divide(struct growth *g, size_t first, size_t end, uint32_t root, struct branches *out)
{
	struct path *paths = g->paths.at;

	if (end - first > SORT_RADIX / 8)
		sort_by_key(paths + first, end - first, sizeof(*paths));
	else if (end > first)
		qsort(paths + first, end - first, sizeof(*paths), by_leading_key);
	for (size_t at = first; at < end; at++) {
		uint32_t node = (uint32_t)paths[at].node;
		struct count count = g->stacks->list.at[paths[at].stack].count;

		if (at == first || paths[at - 1].node != node)
			vec_add(out, { g->stacks->nodes.at[node].group, node, at, at });
		struct branch *branch = &out->at[out->len - 1];

		branch->end++;
		count_add(&branch->row.total, count);
		if (is_own(g, paths[at], root == UINT32_MAX ? node : root))
			count_add(&branch->row.count, count);
	}
	if (out->len)
		qsort_r(out->at, out->len, sizeof(*out->at), hottest_first, g);
}

static void grow(struct growth *g, struct branch branch, uint32_t root, uint32_t depth)
{
	scoped(vec_free) struct branches branches = { 0 };
	size_t end = branch.first;

	branch.row.depth = depth;
	vec_add(g->out, branch.row);
	if (g->settings->depth && depth >= g->settings->depth)
		return;
	for (size_t at = branch.first; at < branch.end; at++) {
		if (advance(g, &g->paths.at[at]))
			g->paths.at[end++] = g->paths.at[at];
	}
	divide(g, branch.first, end, root, &branches);
	while (branches.len && !is_notable(g, &branch.row, branches.at[branches.len - 1].row.total))
		branches.len--;
	for (size_t i = 0; i < branches.len; i++) {
		branches.at[i].row.siblings_before = i > 0;
		branches.at[i].row.siblings_after = i + 1 < branches.len;
		grow(g, branches.at[i], root, depth + 1);
	}
}

/* Returns a row for each node, with its own cost and its total. The caller frees the array. */
static struct branch *sum_nodes(const struct stacks *stacks)
{
	struct branch *sums = ecalloc(stacks->nodes.len, sizeof(*sums));

	for (uint32_t i = 0; i < stacks->nodes.len; i++)
		sums[i] = (struct branch){ stacks->nodes.at[i].group, i, SIZE_MAX, 0 };
	for (size_t i = 0; i < stacks->list.len; i++) {
		const struct stack *stack = &stacks->list.at[i];
		const uint32_t *frames = stack_frames(stacks, stack);

		count_add(&sums[frames[stack->depth - 1]].row.count, stack->count);
		for (const uint32_t *node = frames; node < frames + stack->depth; node++) {
			if (sums[*node].first != i)
				count_add(&sums[*node].row.total, stack->count);
			sums[*node].first = i;
		}
	}
	return sums;
}

/* Starts a path where a stack first meets each root. The search starts at the leaf for trees of
 * callers, and otherwise at the outermost frame. */
static void start_paths(struct growth *g, const bool *is_root)
{
	const struct stacks *stacks = g->stacks;
	scoped(free_pointer) uint32_t *met_in = ecalloc(stacks->nodes.len, sizeof(*met_in));

	for (uint32_t i = 0; i < stacks->list.len; i++) {
		const struct stack *stack = &stacks->list.at[i];

		for (uint32_t step = 0; step < (is_root ? stack->depth : 1); step++) {
			uint32_t at =
				g->settings->view == VIEW_CALLERS ? stack->depth - 1 - step : step;
			uint32_t node = stack_frames(stacks, stack)[at];

			if ((!is_root || is_root[node]) && met_in[node] != i + 1)
				vec_add(&g->paths, { node, i, at });
			met_in[node] = i + 1;
		}
	}
}

/* Sorts the rows, and keeps those within the threshold and the limit. Returns their number. */
static size_t choose(struct growth *g, struct branch *rows, size_t count, bool by_own)
{
	size_t kept = 0;
	uint64_t rank = 0;

	if (count)
		qsort_r(rows, count, sizeof(*rows), by_own ? by_own_cost : hottest_first, g);
	for (size_t i = 0; i < count; i++) {
		const struct group *row = &rows[i].row;

		rank = i && rows[i - 1].row.event == row->event ? rank + 1 : 1;
		if ((!g->settings->limit || rank <= g->settings->limit) &&
		    is_notable(g, row, by_own ? row->count : row->total) &&
		    (!by_own || row->count.samples))
			rows[kept++] = rows[i];
	}
	return kept;
}

static size_t grow_trees(struct growth *g, struct branch *sums)
{
	const struct stacks *stacks = g->stacks;
	bool by_own = g->settings->view == VIEW_CALLERS && !g->settings->has_focus;
	scoped(free_pointer) bool *is_root = ecalloc(stacks->nodes.len, sizeof(bool));
	scoped(vec_free) struct branches roots = { 0 };
	size_t all = 0;

	for (size_t i = 0; i < stacks->nodes.len; i++) {
		is_root[i] = stacks->nodes.at[i].in_focus;
		all += sums[i].row.count.samples > 0;
	}
	for (size_t i = by_own ? choose(g, sums, stacks->nodes.len, true) : 0; i--;)
		is_root[sums[i].node] = true;
	start_paths(g, by_own || g->settings->has_focus ? is_root : NULL);
	divide(g, 0, g->paths.len, UINT32_MAX, &roots);
	size_t kept = roots.at ? choose(g, roots.at, roots.len, by_own) : 0;
	size_t hidden = (by_own ? all : roots.len) - kept;

	for (size_t i = 0; i < kept; i++)
		grow(g, roots.at[i], roots.at[i].node, 0);
	vec_release(&g->paths);
	return hidden;
}

size_t tree_build(const struct stacks *stacks, const struct tree_settings *settings,
		  struct groups *out)
{
	struct growth g = { .stacks = stacks, .settings = settings, .out = out };
	scoped(free_pointer) struct branch *sums = sum_nodes(stacks);
	size_t all = 0;

	if (settings->view == VIEW_CALLERS || settings->view == VIEW_CALLEES)
		return grow_trees(&g, sums);
	for (size_t i = 0; i < stacks->nodes.len; i++)
		all += settings->view == VIEW_TOTALS || sums[i].row.count.samples;
	size_t kept = choose(&g, sums, stacks->nodes.len, settings->view == VIEW_FLAT);

	for (size_t i = 0; i < kept; i++)
		vec_add(out, sums[i].row);
	return all - kept;
}
