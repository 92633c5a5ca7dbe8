#include "pp/calls/folded.h"

#include "libbase/escape.h"
#include "libbase/text.h"

#define TRUNCATED "[truncated]"

static void put_name(struct buf *out, const char *name)
{
	size_t start = out->len;

	escape_terminal(out, name);
	for (size_t i = start; i < out->len; i++)
		out->data[i] = out->data[i] == ';' ? ':' : out->data[i];
}

static bool is_in_kernel(const struct db_image *image)
{
	return image->kind == DB_IMAGE_KERNEL || image->kind == DB_IMAGE_MODULE ||
	       image->kind == DB_IMAGE_BPF;
}

static const struct db_image *image_of(const struct profile *profile, const struct node *node)
{
	return &profile->tables.images.at[profile->places.at[node->place].image];
}

static void add_label(const struct profile *profile, const struct node *node, struct texts *labels,
		      struct folded *out)
{
	const struct db_image *image = image_of(profile, node);
	const char *base = path_base(profile_text(profile, image->path));
	uint32_t name = profile->places.at[node->place].name;
	scoped(buf_release) struct buf label = { 0 };

	if (image->kind == DB_IMAGE_CUT && text_after(base, "[truncated"))
		buf_puts(&label, TRUNCATED);
	else
		put_name(&label, name ? profile_text(profile, name) : base);
	texts_add(labels, name || *base == '[' ? "%s" : "[%s]", buf_text(&label));
	if (is_in_kernel(image))
		strpool_add(&out->kernel, labels->at[labels->len - 1]);
}

/* A frame's end comes before any byte, so that a function's stacks stay together. */
static int by_frames(const void *left, const void *right)
{
	const unsigned char *a = (const void *)((const struct folded_line *)left)->text;
	const unsigned char *b = (const void *)((const struct folded_line *)right)->text;

	for (; *a && *a == *b; b++)
		a++;
	return COMPARE(*a == ';' ? 1 : *a, *b == ';' ? 1 : *b);
}

struct error *folded_build(struct profile *profile, const struct stack_choice *choice,
			   struct folded *out)
{
	scoped(stacks_release) struct stacks stacks = { 0 };
	scoped(texts_release) struct texts labels = { 0 };
	scoped(buf_release) struct buf text = { 0 };
	bool all_have_stacks = profile->coverage.flags_all & DB_HAS_STACKS;
	struct key_list keys = { 0 };

	if (profile->events.len > 1)
		return error_remedy(
			error_failed("stacks are drawn for one event, and there are several"),
			"choose one with --event");
	if (profile->coverage.slices && !all_have_stacks)
		texts_add(&profile->notes,
			  "samples that were collected with '--stacks none' have no callers");
	TRY(keys_parse("comm,image,symbol", &keys));
	TRY(stacks_build(profile, &keys, choice, &stacks));
	vec_each(node, &stacks.nodes)
		add_label(profile, node, &labels, out);
	vec_each(stack, &stacks.list) {
		const uint32_t *frames = stack_frames(&stacks, stack);
		const struct node *root = &stacks.nodes.at[*frames];
		uint32_t comm = (uint32_t)root->group.values[1];

		text.len = 0;
		put_name(&text, comm ? profile_text(profile, comm) : "[unknown]");
		if (!all_have_stacks && stack->depth == 1 && !is_in_kernel(image_of(profile, root)))
			buf_puts(&text, ";" TRUNCATED);
		for (uint32_t i = 0; i < stack->depth; i++) {
			buf_byte(&text, ';');
			buf_puts(&text, labels.at[frames[i]]);
		}
		uint32_t number = strpool_add(&out->texts, buf_text(&text));

		if (number > out->lines.len)
			vec_add(&out->lines, { .text = strpool_get(&out->texts, number) });
		count_add(&out->lines.at[number - 1].count, stack->count);
	}
	vec_sort(&out->lines, by_frames);
	return NULL;
}

void folded_write(const struct folded *folded, struct buf *out)
{
	vec_each(line, &folded->lines)
		buf_printf(out, "%s %" PRIu64 "\n", line->text, line->count.samples);
}

void folded_release(struct folded *folded)
{
	vec_release(&folded->lines);
	strpool_release(&folded->texts);
	strpool_release(&folded->kernel);
}
