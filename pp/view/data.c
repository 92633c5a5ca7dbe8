#include "pp/view/data.h"

#include <math.h>

#include "libbase/text/text.h"
#include "pp/calls/stacks.h"
#include "pp/view/versions.h"

#define WEIGHT_STEPS 16

static uint32_t text(struct page_data *data, const char *string)
{
	return strpool_add(&data->strings, *string ? string : "[unknown]");
}

/* The versions of a file are one image, so that its functions can be compared across a deploy. */
static uint32_t image_at(struct page_data *data, const char *path, const char *kind)
{
	uint32_t whole = strpool_add(&data->strings, path);
	uint32_t at = set_place(&data->successors, (&(struct pair){ whole, whole }), sizeof(whole));
	uint32_t image = set_intern(&data->first_paths, &data->successors.at[at].second);

	if (image == data->images.len)
		vec_add(&data->images, { whole, text(data, kind) });
	if (data->images.at[image].first != whole) {
		scoped(free_pointer) char *any = eformat("*/%s", path_base(path));

		data->images.at[image].first = text(data, any);
	}
	return image;
}

static uint32_t function_in(struct page_data *data, const char *name, const char *path,
			    const char *kind)
{
	uint32_t image = image_at(data, path, kind);
	struct pair function = { text(data, name), image };

	return set_intern(&data->functions, &function);
}

uint32_t page_data_function(struct page_data *data, const struct profile *profile, uint32_t image,
			    uint32_t name)
{
	const struct db_image *its = &profile->tables.images.at[image];
	const char *path = profile_text(profile, its->path);
	scoped(free_pointer) char *label = code_label(profile, image, name);

	return function_in(data, label, path,
			   db_image_is_kernels(its)	    ? "kernel"
			   : its->kind == DB_IMAGE_JIT	    ? "program"
			   : *path == '['		    ? "other"
			   : strstr(path_base(path), ".so") ? "library"
							    : "program");
}

void page_data_add_cell(struct page_data *data, struct page_cells *to,
			const struct profile *profile, const struct cell *cell, uint32_t id)
{
	const struct db_context *context = &profile->tables.contexts.at[cell->context];
	struct pair who = { text(data, profile_text(profile, context->app)),
			    text(data, profile_text(profile, context->cgroup)) };
	struct page_cell key = { .moment = set_intern(&data->moments,
						      &profile->moments.at[cell->moment].time),
				 .who = set_intern(&data->whos, &who),
				 .id = id };
	uint32_t at = set_place(to, &key, offsetof(struct page_cell, count));

	count_add(&to->at[at].count, cell->count);
}

/* By place, plus one; 0 for one that is not known yet. */
static uint32_t function_of(struct page_data *data, const struct profile *profile, uint32_t *known,
			    uint32_t place)
{
	if (!known[place])
		known[place] = page_data_function(data, profile, profile->places.at[place].image,
						  profile->places.at[place].name) +
			       1;
	return known[place] - 1;
}

static void note_successor(void *context, const char *path, const char *first)
{
	struct page_data *data = context;
	struct pair pair = { strpool_add(&data->strings, path),
			     strpool_add(&data->strings, first) };

	set_place(&data->successors, &pair, sizeof(pair.first));
}

void page_data_add_flat(struct page_data *data, const struct profile *flat)
{
	scoped(free_pointer) uint32_t *functions = ecalloc(flat->places.len, sizeof(*functions));

	versions_find(flat, note_successor, data);
	set_intern(&data->nodes, (&(struct pair){ 0, function_in(data, "all", "", "other") }));
	vec_each(moment, &flat->moments)
		set_intern(&data->moments, &moment->time);
	data->moment_count = data->moments.len;
	vec_each(cell, &flat->cells)
		page_data_add_cell(data, &data->flat, flat, cell,
				   function_of(data, flat, functions, cell->place));
}

static uint32_t node_below(struct page_data *data, uint32_t parent, uint32_t function)
{
	return set_intern(&data->nodes, (&(struct pair){ parent, function }));
}

void page_data_add_stacks(struct page_data *data, const struct profile *stacks)
{
	scoped(free_pointer) uint32_t *functions = ecalloc(stacks->places.len, sizeof(*functions));
	VEC(uint32_t) places = { 0 };

	vec_each(cell, &stacks->cells) {
		const char *app =
			profile_text(stacks, stacks->tables.contexts.at[cell->context].app);
		uint32_t node = node_below(data, 0, function_in(data, path_base(app), "", "other"));

		places.len = 0;
		vec_add(&places, cell->place);
		for (uint32_t at = cell->caller; at; at = stacks->calls.at[at - 1].caller)
			vec_add(&places, stacks->calls.at[at - 1].place);
		if (places.len > 1 && frame_is_needless_cut(stacks, places.at[places.len - 1],
							    places.at[places.len - 2]))
			places.len--;
		while (places.len)
			node = node_below(
				data, node,
				function_of(data, stacks, functions, places.at[--places.len]));
		page_data_add_cell(data, &data->stacks, stacks, cell, node);
	}
	vec_release(&places);
}

static void put_pairs(const struct page_data *data, struct json *json, const char *name,
		      const struct pair *pairs, size_t count, bool are_texts)
{
	json_open(json, name, '[');
	for (const struct pair *pair = pairs; pair && pair < pairs + count; pair++) {
		json_open(json, NULL, '[');
		json_text(json, NULL, strpool_get(&data->strings, pair->first));
		if (are_texts)
			json_text(json, NULL, strpool_get(&data->strings, pair->second));
		else
			json_count(json, NULL, pair->second);
		json_close(json, ']');
	}
	json_close(json, ']');
}

void page_data_put_names(const struct page_data *data, struct json *json)
{
	put_pairs(data, json, "whos", data->whos.at, data->whos.len, true);
	put_pairs(data, json, "images", data->images.at, data->images.len, true);
	put_pairs(data, json, "functions", data->functions.at, data->functions.len, false);
}

static int in_order(const void *left, const void *right)
{
	const struct page_cell *a = left;
	const struct page_cell *b = right;

	return COMPARE(a->moment, b->moment) ?: COMPARE(a->who, b->who) ?: COMPARE(a->id, b->id);
}

static void put_cells(struct page_cells *cells, size_t moments, double unit, struct buf *out)
{
	vec_sort(cells, in_order);
	while (cells->len && cells->at[cells->len - 1].moment >= moments)
		cells->len--;
	buf_varint(out, cells->len);
	for (size_t moment = 0, first = 0, end = 0; moment < moments; moment++, first = end) {
		while (end < cells->len && cells->at[end].moment == moment)
			end++;
		buf_varint(out, end - first);
	}
	vec_each(cell, cells)
		buf_varint(out,
			   zigzag((uint64_t)cell->who - (cell > cells->at ? cell[-1].who : 0)));
	vec_each(cell, cells)
		buf_varint(out, zigzag((uint64_t)cell->id - (cell > cells->at ? cell[-1].id : 0)));
	vec_each(cell, cells)
		buf_varint(out, cell->count.samples);
	vec_each(cell, cells)
		buf_varint(out, zigzag((uint64_t)llround(WEIGHT_STEPS *
							 ((double)cell->count.weight / unit -
							  (double)cell->count.samples))));
}

void page_data_put_numbers(struct page_data *data, double unit, struct buf *out)
{
	buf_varint(out, data->nodes.len);
	for (size_t i = 0; i < data->nodes.len; i++)
		buf_varint(out, i - data->nodes.at[i].first);
	vec_each(node, &data->nodes)
		buf_varint(out, node->second);
	put_cells(&data->flat, data->moment_count, unit, out);
	put_cells(&data->stacks, data->moment_count, unit, out);
	put_cells(&data->spots, data->moment_count, unit, out);
}

void page_data_release(struct page_data *data)
{
	strpool_release(&data->strings);
	set_release(&data->moments);
	set_release(&data->whos);
	set_release(&data->successors);
	set_release(&data->first_paths);
	vec_release(&data->images);
	set_release(&data->functions);
	set_release(&data->nodes);
	set_release(&data->flat);
	set_release(&data->stacks);
	set_release(&data->spots);
}
