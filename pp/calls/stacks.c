#include "pp/calls/stacks.h"

/* What is known of a location as a stack frame. */
struct step {
	bool hidden, in_focus;
	/* Caches its node, plus one, for the context and time step in which it was last seen. */
	uint32_t context, time_step, node;
};

struct known_frame {
	uint32_t context, time_step, location;
	uint32_t node;
};

struct building {
	const struct profile *profile;
	const struct key_list *keys;
	const struct stack_choice *choice;
	struct stacks *out;
	VEC(struct step) steps;	 /* by location */
	VEC(uint32_t) locations; /* of the current stack, innermost first */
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

struct needs stacks_needs(const struct stack_choice *choice)
{
	return (struct needs){ .keys = BY_STACK | BY_SYMBOL,
			       .inlining = choice->inlines ? INLINING_FRAMES : INLINING_IGNORED,
			       .focus = &choice->focus };
}

static void study_locations(struct building *b)
{
	const struct selection focus = { .symbols = b->choice->focus };
	const struct selection hide = { .symbols = b->choice->hide };

	vec_each(location, &b->profile->locations)
		vec_add(&b->steps, { .in_focus = focus.symbols.len &&
						 selects_location(b->profile, &focus, location),
				     .hidden = hide.symbols.len &&
					       selects_location(b->profile, &hide, location) });
}

static uint32_t find_node(struct building *b, struct bucket bucket, uint32_t location)
{
	struct stacks *out = b->out;
	struct known_frame key = { bucket.context, bucket.time_step, location, UINT32_MAX };
	uint32_t at = set_find_or_add(&b->known, &key, offsetof(struct known_frame, node));
	size_t width = b->keys->len + 1;

	if (b->known.at[at].node != UINT32_MAX)
		return b->known.at[at].node;
	bucket.location = location;
	vec_reserve(&out->values, out->values.len + width);
	uint64_t *values = out->values.at + out->values.len;

	for (size_t i = 0; i < b->keys->len; i++)
		values[i] = b->keys->at[i]->get(b->profile, &bucket);
	values[width - 1] = b->profile->locations.at[location].outer != 0;
	uint32_t node = hash_index_find_or_add(&b->index, out->values.at, width * sizeof(*values),
					       values, width * sizeof(*values));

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
	for (uint32_t at = location + 1; at; at = b->profile->locations.at[at - 1].outer)
		vec_add(&b->locations, at - 1);
}

static void list_locations(struct building *b, const struct bucket *bucket)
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

	list_locations(b, bucket);
	for (size_t i = b->locations.len; i--;) {
		/* A stack keeps at least one frame, or its samples would be lost. */
		if (b->steps.at[b->locations.at[i]].hidden && (i || stack.depth))
			continue;
		vec_add(&out->frames, node_of(b, bucket, b->locations.at[i]));
		stack.depth++;
	}
	vec_add(&out->list, stack);
}

struct error *stacks_build(const struct profile *profile, const struct key_list *keys,
			   const struct stack_choice *choice, struct stacks *out)
{
	scoped(building_release) struct building b = {
		.profile = profile, .keys = keys, .choice = choice, .out = out
	};

	out->profile = profile;
	out->by = keys;
	study_locations(&b);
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

struct error *stacks_build_of_one_event(const struct profile *profile, const char *keys,
					const struct stack_choice *choice, struct stacks *out)
{
	if (profile->events.len > 1)
		return error_remedy(
			error_failed("stacks are drawn for one event, and there are several"),
			"choose one with --event");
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
