#include "pp/calls/stacks.h"

#include "libbase/text/text.h"
#include "libdb/format/truncation.h"
#include "pp/profile/inlining.h"

/* What is known of a place as a frame. */
struct step {
	uint32_t outer; /* the place into which it was inlined, plus one; or 0 */
	bool hidden, in_focus;
	/* Its node for the context and the moment in which it was met last; plus one. */
	uint32_t context, moment, node;
};

struct known_frame {
	uint32_t context, moment, place;
	uint32_t node;
};

struct building {
	struct profile *profile;
	const struct key_list *keys;
	const struct stack_choice *choice;
	struct stacks *out;
	VEC(struct step) steps; /* by place */
	VEC(uint32_t) places;	/* of the stack in hand, innermost first */
	SET(struct known_frame) known;
	struct hash_index index; /* of the nodes, by their values */
};

static void building_release(struct building *b)
{
	vec_release(&b->steps);
	vec_release(&b->places);
	set_release(&b->known);
	hash_index_release(&b->index);
}

unsigned stacks_needs(const struct stack_choice *choice)
{
	return NEED_STACKS | NEED_SYMBOL | (choice->inlines ? NEED_INLINE_NAMES : 0U);
}

/* Where a thread's stack begins. */
static bool is_entry(const char *name)
{
	static const char *const entries[] = { "_start",	 "clone",	  "clone3",
					       "__clone",	 "__clone3",	  "thread_start",
					       "runtime.goexit", "runtime.mstart" };

	for (size_t i = 0; i < ARRAY_LEN(entries); i++) {
		const char *rest = text_after(name, entries[i]);

		if (rest && (!*rest || streq(rest, ".abi0")))
			return true;
	}
	return false;
}

char *frame_label(const struct profile *profile, uint32_t place)
{
	return code_label(profile, profile->places.at[place].image, profile->places.at[place].name);
}

char *code_label(const struct profile *profile, uint32_t number, uint32_t name)
{
	const struct db_image *image = &profile->tables.images.at[number];
	const char *base = path_base(profile_text(profile, image->path));

	if (image->kind == DB_IMAGE_CUT && text_after(base, "[truncated"))
		return estrdup(TRUNCATED);
	if (name)
		return estrdup(profile_text(profile, name));
	return eformat(*base == '[' ? "%s" : "[%s]", base);
}

/* Frame pointers cannot tell where a stack begins, so theirs is marked as cut until a name does. */
bool frame_is_needless_cut(const struct profile *profile, uint32_t place, uint32_t callee)
{
	return place_image(profile, place)->kind == DB_IMAGE_CUT &&
	       streq(profile_text(profile, place_image(profile, place)->path),
		     db_cut_of(DB_CUT_FRAME_POINTERS)->path) &&
	       is_entry(profile_text(profile, profile->places.at[callee].raw_name));
}

uint32_t call_shown(const struct profile *profile, uint32_t call, uint32_t callee)
{
	const struct call *next = call ? &profile->calls.at[call - 1] : NULL;

	return next && !next->caller && frame_is_needless_cut(profile, next->place, callee) ? 0
											    : call;
}

/* Names a place after its innermost inlined function, and adds a place for the rest. */
static uint32_t peel(struct profile *profile, uint32_t number)
{
	struct place *place = &profile->places.at[number];
	const struct line *line = profile_line(profile, place->line);
	struct place outer = *place;

	if (!line || !line->call_site)
		return 0;
	outer.line = line->call_site;
	place->name = line->function;
	place->raw_name = place->aliases = place->defined_in = 0;
	vec_add(&profile->places, outer);
	return (uint32_t)profile->places.len;
}

static void study_places(struct building *b)
{
	struct profile *profile = b->profile;
	const struct selection focus = { .symbols = b->choice->focus };
	const struct selection hide = { .symbols = b->choice->hide };

	hash_index_release(&profile->places.index);
	for (uint32_t i = 0; i < profile->places.len; i++) {
		struct step step = { .outer = b->choice->inlines ? peel(profile, i) : 0 };
		struct place *place = &profile->places.at[i];

		if (place_image(profile, i)->kind == DB_IMAGE_CUT)
			place->name = place->raw_name = place_image(profile, i)->path;
		step.in_focus = focus.symbols.len && selects_place(profile, &focus, place);
		/* pprof's frames stay whole, and list what was inlined. */
		if (focus.symbols.len && !b->choice->inlines &&
		    (profile->query->needs & NEED_INLINE_NAMES)) {
			each_inlined(line, profile, place) step.in_focus |=
				selects_symbol(&focus, profile_text(profile, line->function), "");
		}
		step.hidden = hide.symbols.len && selects_place(profile, &hide, place);
		vec_add(&b->steps, step);
	}
}

static uint32_t find_node(struct building *b, struct cell cell, uint32_t place)
{
	struct stacks *out = b->out;
	struct known_frame key = { cell.context, cell.moment, place, UINT32_MAX };
	uint32_t at = set_place(&b->known, &key, offsetof(struct known_frame, node));
	size_t width = b->keys->len + 1;

	if (b->known.at[at].node != UINT32_MAX)
		return b->known.at[at].node;
	cell.place = place;
	vec_reserve(&out->values, out->values.len + width);
	uint64_t *values = out->values.at + out->values.len;

	for (size_t i = 0; i < b->keys->len; i++)
		values[i] = b->keys->at[i]->get(b->profile, &cell);
	values[width - 1] = b->steps.at[place].outer != 0;
	uint32_t node = hash_index_place(&b->index, out->values.at, width * sizeof(*values), values,
					 width * sizeof(*values));

	if (node == out->nodes.len) {
		vec_add(&out->nodes, { group_for(b->profile, b->keys, &cell), place, false })
			->group.inlined = values[width - 1];
		out->values.len += width;
	}
	out->nodes.at[node].in_focus |= b->steps.at[place].in_focus;
	return b->known.at[at].node = node;
}

static uint32_t node_of(struct building *b, const struct cell *cell, uint32_t place)
{
	struct step *step = &b->steps.at[place];

	if (!step->node || step->context != cell->context || step->moment != cell->moment) {
		step->context = cell->context;
		step->moment = cell->moment;
		step->node = find_node(b, *cell, place) + 1;
	}
	return step->node - 1;
}

static void add_place(struct building *b, uint32_t place)
{
	for (uint32_t at = place + 1; at; at = b->steps.at[at - 1].outer)
		vec_add(&b->places, at - 1);
}

static void list_places(struct building *b, const struct cell *cell)
{
	const struct profile *profile = b->profile;

	b->places.len = 0;
	add_place(b, cell->place);
	for (uint32_t at = cell->caller; at; at = profile->calls.at[at - 1].caller)
		add_place(b, profile->calls.at[at - 1].place);
	const uint32_t *root = &b->places.at[b->places.len - 1];

	if (b->places.len > 1 && frame_is_needless_cut(profile, *root, root[-1]))
		b->places.len--;
}

static void add_stack(struct building *b, const struct cell *cell)
{
	struct stacks *out = b->out;
	struct stack stack = { (uint32_t)out->frames.len, 0, cell->count, cell };
	bool in_focus = !b->choice->focus.len;

	list_places(b, cell);
	vec_each(place, &b->places)
		in_focus |= b->steps.at[*place].in_focus;
	if (!in_focus)
		return;
	for (size_t i = b->places.len; i--;) {
		/* A stack keeps one frame, or its samples would be nowhere. */
		if (b->steps.at[b->places.at[i]].hidden && (i || stack.depth))
			continue;
		vec_add(&out->frames, node_of(b, cell, b->places.at[i]));
		stack.depth++;
	}
	vec_add(&out->list, stack);
	count_add(&profile_event(b->profile, b->profile->tables.contexts.at[cell->context].event)
			   ->selected,
		  cell->count);
}

struct error *stacks_build(struct profile *profile, const struct key_list *keys,
			   const struct stack_choice *choice, struct stacks *out)
{
	scoped(building_release) struct building b = {
		.profile = profile, .keys = keys, .choice = choice, .out = out
	};

	study_places(&b);
	vec_each(event, &profile->events)
		event->selected = (struct count){ 0 };
	vec_each(cell, &profile->cells) {
		if (out->frames.len > UINT32_MAX / 2)
			return error_remedy(error_failed("there are too many different stacks"),
					    "select a shorter range, or one application");
		add_stack(&b, cell);
	}
	for (size_t i = 0; i < out->nodes.len; i++)
		out->nodes.at[i].group.values = out->values.at + i * (keys->len + 1);
	return NULL;
}

struct error *stacks_build_of_one_event(struct profile *profile, const char *keys,
					const struct stack_choice *choice, struct stacks *out)
{
	if (profile->events.len > 1)
		return error_remedy(
			error_failed("stacks are drawn for one event, and there are several"),
			"choose one with --event");
	if (profile->coverage.slices && !(profile->coverage.flags_all & DB_HAS_STACKS))
		texts_add(&profile->notes,
			  "samples that were collected with '--stacks none' have no callers");
	TRY(keys_parse(keys, &out->keys));
	keys_add_remarks(&out->keys, false);
	return stacks_build(profile, &out->keys, choice, out);
}

void stacks_release(struct stacks *stacks)
{
	vec_release(&stacks->list);
	vec_release(&stacks->frames);
	vec_release(&stacks->nodes);
	vec_release(&stacks->values);
}

void stack_choice_release(struct stack_choice *choice)
{
	texts_release(&choice->focus);
	texts_release(&choice->hide);
}
