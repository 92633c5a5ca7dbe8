/* Writes Callgrind's text format. Sampling cannot count calls, so a call's count is its number of
 * samples. The weight is the first event, because readers sort by that. */
#include "libbase/text/escape.h"
#include "pp/export/export.h"
#include "pp/profile/inlining.h"

#define OWN UINT32_MAX

struct function {
	uint32_t image, name, defined_in;
	uint32_t file;	   /* the file of any of its own lines */
	size_t entered_by; /* the last stack that contained this function, plus one */
};

struct cost {
	uint32_t function, node;
	uint32_t callee; /* a function, or OWN */
	uint32_t zero;
	struct count count;
};

struct writer {
	const struct profile *profile;
	struct profile labelled; /* an overlay that also has the functions' labels */
	struct stacks stacks;
	SET(struct function) functions;
	SET(struct cost) costs;
	uint32_t *function_of_node;
	bool *is_spelt[3]; /* whether a name was written in full; by name_kind, then by string */
	struct buf *out;
};

enum name_kind {
	IMAGE,
	FILE_NAME,
	FUNCTION
};

static void writer_release(struct writer *w)
{
	stacks_release(&w->stacks);
	profile_release(&w->labelled);
	set_release(&w->functions);
	set_release(&w->costs);
	free(w->function_of_node);
	for (size_t i = 0; i < ARRAY_LEN(w->is_spelt); i++)
		free(w->is_spelt[i]);
}

static void list_functions(struct writer *w)
{
	const struct profile *profile = w->profile;

	profile_overlay(profile, &w->labelled);
	w->function_of_node = ecalloc(w->stacks.nodes.len, sizeof(uint32_t));
	for (size_t i = 0; i < w->stacks.nodes.len; i++) {
		const struct node *node = &w->stacks.nodes.at[i];
		const struct location *location = &profile->locations.at[node->location];
		const struct line *line = profile_line(profile, location->line);
		scoped(free_pointer) char *label = frame_label(profile, node->location);
		/* Readers tell functions apart only by their files and names. */
		scoped(free_pointer) char *name =
			location->defined_in && !line
				? eformat("%s (%s)", label,
					  profile_text(profile, location->defined_in))
				: estrdup(label);
		struct function key = { .image = location_image(profile, node->location)->path,
					.name = strpool_add(&w->labelled.tables.strings, name),
					.defined_in = location->defined_in };
		uint32_t at = set_find_or_add(&w->functions, &key, offsetof(struct function, file));

		while (line && line->call_site && location->raw_name)
			line = profile_line(profile, line->call_site);
		w->function_of_node[i] = at;
		if (line && !w->functions.at[at].file)
			w->functions.at[at].file = line->file;
	}
}

static void add_cost(struct writer *w, uint32_t node, uint32_t callee, struct count count)
{
	struct cost key = { .function = w->function_of_node[node], .node = node, .callee = callee };

	count_add(&set_entry(&w->costs, &key, count)->count, count);
}

/* Readers add up the calls to a function, so a recursive function counts only its outermost
 * call. */
static void add_stack(struct writer *w, size_t number)
{
	const struct stack *stack = &w->stacks.list.at[number];
	const uint32_t *frames = stack_frames(&w->stacks, stack);

	for (uint32_t i = 0; i < stack->depth; i++) {
		uint32_t function = w->function_of_node[frames[i]];

		if (i && w->functions.at[function].entered_by != number + 1)
			add_cost(w, frames[i - 1], function, stack->count);
		w->functions.at[function].entered_by = number + 1;
	}
	add_cost(w, frames[stack->depth - 1], OWN, stack->count);
}

/* Always writes the name's number, because a name such as "(1) x" would otherwise be misread. */
static void put_name(struct writer *w, const char *key, enum name_kind kind, uint32_t text)
{
	buf_printf(w->out, "%s=(%u)", key, text + 1);
	if (!w->is_spelt[kind][text]) {
		buf_byte(w->out, ' ');
		escape_terminal(w->out, text ? profile_text(&w->labelled, text) : "???");
	}
	w->is_spelt[kind][text] = true;
	buf_byte(w->out, '\n');
}

static void put_cost(struct writer *w, const struct cost *cost, uint32_t *file)
{
	const struct location *location =
		&w->profile->locations.at[w->stacks.nodes.at[cost->node].location];
	const struct line *line = profile_line(w->profile, location->line);
	uint64_t address = location->address == DB_NO_ADDRESS ? 0 : location->address;

	if (line && line->file != *file)
		put_name(w, "fi", FILE_NAME, *file = line->file);
	if (cost->callee != OWN) {
		const struct function *callee = &w->functions.at[cost->callee];

		/* callgrind_annotate stumbles over a file that has calls and no cost. */
		buf_printf(w->out, "0x%" PRIx64 " %u 0 0\n", address, line ? line->number : 0);
		put_name(w, "cob", IMAGE, callee->image);
		put_name(w, "cfi", FILE_NAME, callee->file);
		put_name(w, "cfn", FUNCTION, callee->name);
		buf_printf(w->out, "calls=%" PRIu64 " 0 0\n", cost->count.samples);
	}
	buf_printf(w->out, "0x%" PRIx64 " %u %" PRIu64 " %" PRIu64 "\n", address,
		   line ? line->number : 0, cost->count.weight, cost->count.samples);
}

static int by_function(const void *left, const void *right)
{
	const struct cost *a = left;
	const struct cost *b = right;

	return COMPARE(a->function, b->function) ?: COMPARE(a->node, b->node);
}

static void put_header(const struct profile *profile, struct buf *out)
{
	struct count all = profile->events.len ? profile->events.at->selected : (struct count){ 0 };

	buf_puts(out, "# callgrind format\nversion: 1\ncreator: " PACKAGE_STRING "\ncmd: ");
	escape_terminal(out, profile->coverage.setup.command
				     ? profile_text(profile, profile->coverage.setup.command)
				     : profile->query->selection.database);
	buf_puts(out, "\npositions: instr line\nevent: Weight : ");
	escape_terminal(out, profile->events.len ? profile_text(profile, profile->events.at->name)
						 : "none");
	buf_printf(out, "\nevents: Weight Samples\nsummary: %" PRIu64 " %" PRIu64 "\n", all.weight,
		   all.samples);
}

struct error *callgrind_write(const struct profile *profile, const struct stack_choice *choice,
			      struct buf *out)
{
	scoped(writer_release) struct writer w = { .profile = profile, .out = out };
	uint32_t file = 0;

	TRY(stacks_build_of_one_event(profile, "image,image_id,symbol,line,address", choice,
				      &w.stacks));
	list_functions(&w);
	for (size_t i = 0; i < w.stacks.list.len; i++)
		add_stack(&w, i);
	vec_sort(&w.costs, by_function);
	for (size_t i = 0; i < ARRAY_LEN(w.is_spelt); i++)
		w.is_spelt[i] = ecalloc(strpool_size(&w.labelled.tables.strings), sizeof(bool));
	put_header(profile, out);
	vec_each(cost, &w.costs) {
		const struct function *function = &w.functions.at[cost->function];

		if (cost == w.costs.at || cost[-1].function != cost->function) {
			buf_byte(out, '\n');
			put_name(&w, "ob", IMAGE, function->image);
			put_name(&w, "fl", FILE_NAME, file = function->file);
			put_name(&w, "fn", FUNCTION, function->name);
		}
		put_cost(&w, cost, &file);
	}
	return NULL;
}
