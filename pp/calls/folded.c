#include "pp/calls/folded.h"

#include "libbase/text/escape.h"

static void put_name(struct buf *out, const char *name)
{
	size_t start = out->len;

	escape_terminal(out, name);
	for (size_t i = start; i < out->len; i++)
		out->data[i] = out->data[i] == ';' ? ':' : out->data[i];
}

static void add_label(const struct profile *profile, const struct node *node, struct texts *labels)
{
	scoped(free_pointer) char *name = frame_label(profile, node->location);
	scoped(buf_release) struct buf label = { 0 };

	put_name(&label, name);
	texts_add(labels, "%s", buf_text(&label));
}

/* The separator ';' sorts before any other byte, so that a function's stacks stay together. */
static int by_frames(const void *left, const void *right)
{
	const unsigned char *a = (const void *)((const struct folded_line *)left)->text;
	const unsigned char *b = (const void *)((const struct folded_line *)right)->text;

	for (; *a && *a == *b; b++)
		a++;
	return COMPARE(*a == ';' ? 1 : *a, *b == ';' ? 1 : *b);
}

struct error *folded_build(const struct profile *profile, const struct stack_choice *choice,
			   struct folded *out)
{
	scoped(stacks_release) struct stacks stacks = { 0 };
	scoped(texts_release) struct texts labels = { 0 };
	scoped(buf_release) struct buf text = { 0 };
	bool all_have_stacks = profile->coverage.flags_all & DB_HAS_STACKS;

	TRY(stacks_build_of_one_event(profile, "comm,image,symbol", choice, &stacks));
	vec_each(node, &stacks.nodes)
		add_label(profile, node, &labels);
	vec_each(stack, &stacks.list) {
		const uint32_t *frames = stack_frames(&stacks, stack);
		const struct node *root = &stacks.nodes.at[*frames];
		uint32_t comm = (uint32_t)root->group.values[1];
		size_t kernel_from = SIZE_MAX;

		text.len = 0;
		put_name(&text, comm ? profile_text(profile, comm) : "[unknown]");
		if (!all_have_stacks && !stack->bucket->caller &&
		    !db_image_is_kernels(location_image(profile, root->location)))
			buf_puts(&text, ";" TRUNCATED);
		for (uint32_t i = 0; i < stack->depth; i++) {
			buf_byte(&text, ';');
			buf_puts(&text, labels.at[frames[i]]);
			if (kernel_from == SIZE_MAX &&
			    db_image_is_kernels(
				    location_image(profile, stacks.nodes.at[frames[i]].location)))
				kernel_from = text.len - strlen(labels.at[frames[i]]);
		}
		uint32_t number = strpool_add(&out->texts, buf_text(&text));

		if (number > out->lines.len)
			vec_add(&out->lines, { .text = strpool_get(&out->texts, number),
					       .kernel_from = kernel_from });
		count_add(&out->lines.at[number - 1].count, stack->count);
		count_add(&out->all, stack->count);
	}
	vec_sort(&out->lines, by_frames);
	return NULL;
}

void folded_write(const struct folded *folded, struct buf *out)
{
	struct count so_far = { 0 };

	/* Round the running sum, not each line, so that a function's many light stacks add up. */
	vec_each(line, &folded->lines) {
		uint64_t samples = count_evenly(so_far.weight + line->count.weight, folded->all) -
				   so_far.samples;

		count_add(&so_far, (struct count){ samples, line->count.weight });
		if (samples)
			buf_printf(out, "%s %" PRIu64 "\n", line->text, samples);
	}
}

void folded_release(struct folded *folded)
{
	vec_release(&folded->lines);
	strpool_release(&folded->texts);
}
