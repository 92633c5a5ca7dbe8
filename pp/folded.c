#include "pp/folded.h"

#include "libbase/escape.h"
#include "libbase/text.h"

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

static void put_name(struct buf *out, const char *name)
{
	size_t start = out->len;

	escape_terminal(out, name);
	for (size_t i = start; i < out->len; i++)
		out->data[i] = out->data[i] == ';' ? ':' : out->data[i];
}

static void put_place(const struct profile *profile, const struct place *place, struct buf *out)
{
	const char *image =
		path_base(profile_text(profile, profile->tables.images.at[place->image].path));
	bool bracket = !place->name && *image != '[';

	buf_puts(out, bracket ? ";[" : ";");
	put_name(out, place->name ? profile_text(profile, place->name) : image);
	buf_puts(out, bracket ? "]" : "");
}

static void put_stack(const struct profile *profile, const struct cell *cell, struct buf *out)
{
	VEC(const struct place *) frames = { 0 };
	uint32_t comm = profile->tables.contexts.at[cell->context].comm;

	vec_add(&frames, &profile->places.at[cell->place]);
	for (uint32_t call = cell->caller; call; call = profile->calls.at[call - 1].caller)
		vec_add(&frames, &profile->places.at[profile->calls.at[call - 1].place]);
	const struct place *outermost = frames.at[frames.len - 1];

	put_name(out, comm ? profile_text(profile, comm) : "[unknown]");
	if (profile->tables.images.at[outermost->image].kind != DB_IMAGE_KERNEL &&
	    !is_entry(profile_text(profile, outermost->raw_name)))
		buf_puts(out, ";[truncated]");
	while (frames.len)
		put_place(profile, frames.at[--frames.len], out);
	vec_release(&frames);
}

struct stack {
	const char *text;
	uint64_t samples;
};

static int by_text(const void *left, const void *right)
{
	return strcmp(((const struct stack *)left)->text, ((const struct stack *)right)->text);
}

struct error *folded_write(struct profile *profile, struct buf *out)
{
	scoped(strpool_release) struct strpool texts = { 0 };
	scoped(buf_release) struct buf text = { 0 };
	scoped(free_pointer) struct stack *stacks = ecalloc(profile->cells.len, sizeof(*stacks));

	if (profile->events.len > 1)
		return error_remedy(
			error_failed("folded stacks hold one event, and there are several"),
			"choose one with --event");
	if (profile->coverage.slices && !(profile->coverage.flags_all & DB_HAS_STACKS))
		texts_add(&profile->notes,
			  "these samples have no callers; collect with '--stacks fp'");
	vec_each(cell, &profile->cells) {
		text.len = 0;
		put_stack(profile, cell, &text);
		uint32_t number = strpool_add(&texts, buf_text(&text));

		stacks[number - 1].text = strpool_get(&texts, number);
		stacks[number - 1].samples += cell->count.samples;
	}
	size_t count = strpool_size(&texts) - 1;

	qsort(stacks, count, sizeof(*stacks), by_text);
	for (size_t i = 0; i < count; i++)
		buf_printf(out, "%s %" PRIu64 "\n", stacks[i].text, stacks[i].samples);
	return NULL;
}
