#include "pp/calls/stacks.h"

#include "libbase/text/text.h"
#include "libdb/format/truncation.h"
#include "pp/profile/inlining.h"

/* What is known of a place as a frame. */
struct step {
	uint32_t outer; /* the place into which it was inlined, plus one; or 0 */
	bool hidden, in_focus;
	/* Its node for the context and the moment in which it was met last; plus one. */
	uint32_t context, time_step, node;
};

struct known_frame {
	uint32_t context, time_step, location;
	uint32_t node;
};

struct building {
	struct profile *profile;
	const struct key_list *keys;
	const struct stack_choice *choice;
	struct stacks *out;
	VEC(struct step) steps;	 /* by place */
	VEC(uint32_t) locations; /* of the stack in hand, innermost first */
	SET(struct known_frame) known;
	struct hash_index index; /* of the nodes, by their values */
};

static void building_release(struct building *b)
{
	vec_release(&b->steps);
	vec_release(&b->locations);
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

char *frame_label(const struct profile *profile, uint32_t location)
{
	return code_label(profile, profile->locations.at[location].image,
			  profile->locations.at[location].name);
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
bool frame_is_needless_cut(const struct profile *profile, uint32_t location, uint32_t callee)
{
	return location_image(profile, location)->kind == DB_IMAGE_CUT &&
	       streq(profile_text(profile, location_image(profile, location)->path),
		     db_truncation_of(DB_CUT_FRAME_POINTERS)->path) &&
	       is_entry(profile_text(profile, profile->locations.at[callee].raw_name));
}

uint32_t call_shown(const struct profile *profile, uint32_t call, uint32_t callee)
{
	const struct call *next = call ? &profile->calls.at[call - 1] : NULL;

	return next && !next->caller && frame_is_needless_cut(profile, next->location, callee)
		       ? 0
		       : call;
}

/* Names a place after its innermost inlined function, and adds a place for the rest. */
static uint32_t peel(struct profile *profile, uint32_t number)
{
	struct location *location = &profile->locations.at[number];
	const struct line *line = profile_line(profile, location->line);
	struct location outer = *location;

	if (!line || !line->call_site)
		return 0;
	outer.line = line->call_site;
	location->name = line->function;
	location->raw_name = location->aliases = location->defined_in = 0;
	vec_add(&profile->locations, outer);
	return (uint32_t)profile->locations.len;
}

static void study_locations(struct building *b)
{
	struct profile *profile = b->profile;
	const struct selection focus = { .symbols = b->choice->focus };
	const struct selection hide = { .symbols = b->choice->hide };

	hash_index_release(&profile->locations.index);
	for (uint32_t i = 0; i < profile->locations.len; i++) {
		struct step step = { .outer = b->choice->inlines ? peel(profile, i) : 0 };
		struct location *location = &profile->locations.at[i];

		if (location_image(profile, i)->kind == DB_IMAGE_CUT)
			location->name = location->raw_name = location_image(profile, i)->path;
		step.in_focus = focus.symbols.len && selects_location(profile, &focus, location);
		/* pprof's frames stay whole, and list what was inlined. */
		if (focus.symbols.len && !b->choice->inlines &&
		    (profile->query->needs & NEED_INLINE_NAMES)) {
			each_inlined(line, profile, location) step.in_focus |=
				selects_symbol(&focus, profile_text(profile, line->function), "");
		}
		step.hidden = hide.symbols.len && selects_location(profile, &hide, location);
		vec_add(&b->steps, step);
	}
}

static uint32_t find_node(struct building *b, struct bucket bucket, uint32_t location)
{
	struct stacks *out = b->out;
	struct known_frame key = { bucket.context, bucket.time_step, location, UINT32_MAX };
	uint32_t at = set_place(&b->known, &key, offsetof(struct known_frame, node));
	size_t width = b->keys->len + 1;

	if (b->known.at[at].node != UINT32_MAX)
		return b->known.at[at].node;
	bucket.location = location;
	vec_reserve(&out->values, out->values.len + width);
	uint64_t *values = out->values.at + out->values.len;

	for (size_t i = 0; i < b->keys->len; i++)
		values[i] = b->keys->at[i]->get(b->profile, &bucket);
	values[width - 1] = b->steps.at[location].outer != 0;
	uint32_t node = hash_index_place(&b->index, out->values.at, width * sizeof(*values), values,
					 width * sizeof(*values));

	if (node == out->nodes.len) {
		vec_add(&out->nodes, { group_for(b->profile, b->keys, &bucket), location, false })
			->group.inlined = values[width - 1];
		out->values.len += width;
	}
	out->nodes.at[node].in_focus |= b->steps.at[location].in_focus;
	return b->known.at[at].node = node;
}

static uint32_t node_of(struct building *b, const struct bucket *bucket, uint32_t location)
{
	struct step *step = &b->steps.at[location];

	if (!step->node || step->context != bucket->context ||
	    step->time_step != bucket->time_step) {
		step->context = bucket->context;
		step->time_step = bucket->time_step;
		step->node = find_node(b, *bucket, location) + 1;
	}
	return step->node - 1;
}

static void add_location(struct building *b, uint32_t location)
{
	for (uint32_t at = location + 1; at; at = b->steps.at[at - 1].outer)
		vec_add(&b->locations, at - 1);
}

static void list_places(struct building *b, const struct bucket *bucket)
{
	const struct profile *profile = b->profile;

	b->locations.len = 0;
	add_location(b, bucket->location);
	for (uint32_t at = bucket->caller; at; at = profile->calls.at[at - 1].caller)
		add_location(b, profile->calls.at[at - 1].location);
	const uint32_t *root = &b->locations.at[b->locations.len - 1];

	if (b->locations.len > 1 && frame_is_needless_cut(profile, *root, root[-1]))
		b->locations.len--;
}

static void add_stack(struct building *b, const struct bucket *bucket)
{
	struct stacks *out = b->out;
	struct stack stack = { (uint32_t)out->frames.len, 0, bucket->count, bucket };
	bool in_focus = !b->choice->focus.len;

	list_places(b, bucket);
	vec_each(location, &b->locations)
		in_focus |= b->steps.at[*location].in_focus;
	if (!in_focus)
		return;
	for (size_t i = b->locations.len; i--;) {
		/* A stack keeps one frame, or its samples would be nowhere. */
		if (b->steps.at[b->locations.at[i]].hidden && (i || stack.depth))
			continue;
		vec_add(&out->frames, node_of(b, bucket, b->locations.at[i]));
		stack.depth++;
	}
	vec_add(&out->list, stack);
	count_add(&profile_event(b->profile, b->profile->tables.contexts.at[bucket->context].event)
			   ->selected,
		  bucket->count);
}

struct error *stacks_build(struct profile *profile, const struct key_list *keys,
			   const struct stack_choice *choice, struct stacks *out)
{
	scoped(building_release) struct building b = {
		.profile = profile, .keys = keys, .choice = choice, .out = out
	};

	study_locations(&b);
	vec_each(event, &profile->events)
		event->selected = (struct count){ 0 };
	vec_each(bucket, &profile->buckets) {
		if (out->frames.len > UINT32_MAX / 2)
			return error_remedy(error_failed("there are too many different stacks"),
					    "select a shorter range, or one application");
		add_stack(&b, bucket);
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
