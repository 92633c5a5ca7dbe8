/* Writes speedscope's JSON: one sampled profile for each thread name, heaviest first. */
#include "pp/export/export.h"
#include "pp/format/json.h"
#include "pp/profile/language.h"

#define SCHEMA "https://www.speedscope.app/file-format-schema.json"

struct frame {
	uint32_t name;
	uint32_t file; /* the source of a language's function, or else the image */
};

struct writer {
	const struct profile *profile;
	struct stacks stacks;
	struct strpool labels;
	SET(struct frame) frames;
	uint32_t *frame_of_node;
	struct json json;
};

static void writer_release(struct writer *w)
{
	stacks_release(&w->stacks);
	strpool_release(&w->labels);
	set_release(&w->frames);
	free(w->frame_of_node);
}

static void put_frames(struct writer *w)
{
	const struct profile *profile = w->profile;

	w->frame_of_node = ecalloc(w->stacks.nodes.len, sizeof(uint32_t));
	for (size_t i = 0; i < w->stacks.nodes.len; i++) {
		uint32_t location = w->stacks.nodes.at[i].location;
		scoped(free_pointer) char *label = frame_label(profile, location);
		struct frame frame = { strpool_add(&w->labels, label),
				       language_file(profile, &profile->locations.at[location])
					       ?: location_image(profile, location)->path };

		w->frame_of_node[i] = set_intern(&w->frames, &frame);
	}
	json_open(&w->json, "shared", '{');
	json_open(&w->json, "frames", '[');
	vec_each(frame, &w->frames) {
		json_open(&w->json, NULL, '{');
		json_text(&w->json, "name", strpool_get(&w->labels, frame->name));
		json_text(&w->json, "file", profile_text(profile, frame->file));
		json_close(&w->json, '}');
	}
	json_close(&w->json, ']');
	json_close(&w->json, '}');
}

static uint32_t comm_of(const struct profile *profile, const struct stack *stack)
{
	return bucket_context(profile, stack->bucket)->comm;
}

struct ordering {
	const struct profile *profile;
	const uint64_t *weights; /* by thread name */
};

static int by_thread(const void *left, const void *right, void *context)
{
	const struct ordering *by = context;
	uint32_t a = comm_of(by->profile, left);
	uint32_t b = comm_of(by->profile, right);

	return COMPARE(by->weights[b], by->weights[a]) ?: COMPARE(a, b);
}

static void put_thread(struct writer *w, const struct stack *first, const struct stack *end,
		       uint64_t weight)
{
	const struct profile *profile = w->profile;
	uint32_t comm = comm_of(profile, first);
	struct json *json = &w->json;

	json_open(json, NULL, '{');
	json_text(json, "type", "sampled");
	json_text(json, "name", comm ? profile_text(profile, comm) : "[unknown]");
	json_text(json, "unit",
		  event_is_time(profile, profile->events.at) ? "nanoseconds" : "none");
	json_count(json, "startValue", 0);
	json_count(json, "endValue", weight);
	json_open(json, "samples", '[');
	for (const struct stack *stack = first; stack < end; stack++) {
		json_open(json, NULL, '[');
		for (uint32_t i = 0; i < stack->depth; i++)
			json_count(json, NULL,
				   w->frame_of_node[stack_frames(&w->stacks, stack)[i]]);
		json_close(json, ']');
	}
	json_close(json, ']');
	json_open(json, "weights", '[');
	for (const struct stack *stack = first; stack < end; stack++)
		json_count(json, NULL, stack->count.weight);
	json_close(json, ']');
	json_close(json, '}');
}

struct error *speedscope_write(const struct profile *profile, const struct stack_choice *choice,
			       struct buf *out)
{
	scoped(writer_release) struct writer w = { .profile = profile, .json.out = out };
	scoped(free_pointer) uint64_t *weights =
		ecalloc(strpool_size(&profile->tables.strings), sizeof(*weights));

	TRY(stacks_build_of_one_event(profile, "image,symbol", choice, &w.stacks));
	struct stack *stacks = w.stacks.list.at;
	size_t count = w.stacks.list.len;

	vec_each(stack, &w.stacks.list)
		weights[comm_of(profile, stack)] += stack->count.weight;
	if (count)
		qsort_r(stacks, count, sizeof(*stacks), by_thread,
			&(struct ordering){ profile, weights });
	json_open(&w.json, NULL, '{');
	json_text(&w.json, "$schema", SCHEMA);
	json_text(&w.json, "exporter", PACKAGE_STRING);
	json_text(&w.json, "name", profile->query->selection.database);
	put_frames(&w);
	json_open(&w.json, "profiles", '[');
	for (size_t first = 0, end = 0; first < count; first = end) {
		uint32_t comm = comm_of(profile, &stacks[first]);

		while (end < count && comm_of(profile, &stacks[end]) == comm)
			end++;
		put_thread(&w, stacks + first, stacks + end, weights[comm]);
	}
	json_close(&w.json, ']');
	json_close(&w.json, '}');
	return NULL;
}
