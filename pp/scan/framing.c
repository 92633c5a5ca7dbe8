#include "pp/scan/framing.h"

#include "libdb/merge/rare_calls.h"

void framing_release(struct framing *framing)
{
	set_release(&framing->own_calls);
}

static enum frames choice_of(const struct profile *profile)
{
	return profile->query->selection.frames;
}

enum frame_role frame_role_of(const struct db_tables *tables, const struct db_image *image)
{
	if (image->kind == DB_IMAGE_LANGUAGE)
		return ROLE_LANGUAGE;
	if (image->kind == DB_IMAGE_CUT && streq(db_text(tables, image->path), DB_PRUNED))
		return ROLE_PRUNED;
	return image->flags & DB_IMAGE_LOOP ? ROLE_LOOP : ROLE_NATIVE;
}

struct db_image framing_image(const struct profile *profile, struct db_image image)
{
	if (choice_of(profile) != FRAMES_STORED)
		image.flags &= ~(uint32_t)DB_IMAGE_LOOP;
	return image;
}

bool framing_moves_samples(const struct profile *profile, unsigned keys)
{
	const struct selection *selection = &profile->query->selection;

	return (selection->frames == FRAMES_LANGUAGE || selection->frames == FRAMES_NATIVE) &&
	       ((keys & BY_CODE) || selection->images.len || selection->build_ids.len);
}

bool framing_uses(const struct framing *framing, enum frame_role role)
{
	enum frames choice = choice_of(framing->profile);

	switch (role) {
	case ROLE_NATIVE:
		return !framing->is_flat;
	case ROLE_LANGUAGE:
		return choice != FRAMES_NATIVE;
	case ROLE_LOOP:
		return choice == FRAMES_NATIVE || choice == FRAMES_STORED;
	default:
		return true;
	}
}

static struct calls *calls_of(struct framing *framing)
{
	return framing->is_flat ? &framing->own_calls : &framing->profile->calls;
}

static uint32_t call_below(struct framing *framing, uint32_t caller, uint32_t location)
{
	struct call call = { location, caller };

	return set_intern(calls_of(framing), &call) + 1;
}

static const struct call *call_at(struct framing *framing, uint32_t call)
{
	return &calls_of(framing)->at[call - 1];
}

/* Whether the call only marks frames as missing. */
static bool is_mark(struct framing *framing, uint32_t call)
{
	return call && location_image(framing->profile, call_at(framing, call)->location)->kind ==
			       DB_IMAGE_CUT;
}

struct shown_stack framing_append(struct framing *framing, struct shown_stack stack,
				  enum frame_role role, uint32_t location)
{
	bool only_language = choice_of(framing->profile) == FRAMES_LANGUAGE;

	if (role == ROLE_LANGUAGE) {
		stack.call = only_language && !stack.has_language ? 0 : stack.call;
		stack.has_language = true;
		stack.is_past_loop = false;
	}
	stack.is_past_loop |= role == ROLE_LOOP;
	if (framing_uses(framing, role) &&
	    !(only_language && stack.has_language && role == ROLE_NATIVE))
		stack.call = call_below(framing, stack.call, location);
	return stack;
}

/* Returns the location for a sample whose loop frame was not kept. */
static uint32_t unknown_loop(struct profile *profile)
{
	struct db_image image = { .kind = DB_IMAGE_CUT,
				  .path = strpool_add(&profile->tables.strings, DB_PRUNED) };
	struct location location = { .address = DB_NO_ADDRESS,
				     .image = set_intern(&profile->tables.images, &image) };

	return set_find_or_add(&profile->locations, &location, offsetof(struct location, line));
}

bool framing_moves(struct framing *framing, struct shown_stack callers, enum frame_role role,
		   struct call *out)
{
	enum frames choice = choice_of(framing->profile);
	uint32_t call = callers.call;

	if (choice == FRAMES_LANGUAGE && role != ROLE_LANGUAGE && callers.has_language) {
		/* What was pruned below a loop began with native code. What was pruned above it may
		 * be further language frames, so the mark keeps the sample. */
		if (callers.is_past_loop && is_mark(framing, call))
			call = call_at(framing, call)->caller;
	} else if (choice != FRAMES_NATIVE || role != ROLE_LANGUAGE) {
		return false;
	}
	*out = call ? *call_at(framing, call) : (struct call){ unknown_loop(framing->profile), 0 };
	out->caller = framing->is_flat ? 0 : out->caller;
	return true;
}

uint32_t framing_caller(struct framing *framing, struct shown_stack callers, enum frame_role role,
			uint32_t location)
{
	enum frames choice = choice_of(framing->profile);

	if (framing->is_flat)
		return 0;
	if (role != ROLE_LANGUAGE || choice == FRAMES_STORED)
		return callers.call;
	bool ends_in_mark = is_mark(framing, callers.call);

	if (choice == FRAMES_LANGUAGE && !callers.has_language)
		return ends_in_mark
			       ? call_below(framing, 0, call_at(framing, callers.call)->location)
			       : 0;
	/* The row is stored once more above its loop, which a mark may have replaced. */
	uint32_t above = ends_in_mark ? call_at(framing, callers.call)->caller : callers.call;

	return above && call_at(framing, above)->location == location
		       ? call_at(framing, above)->caller
		       : callers.call;
}
