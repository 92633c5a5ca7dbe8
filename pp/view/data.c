#include "pp/view/data.h"

#include <math.h>

#include "libbase/text/text.h"
#include "pp/calls/stacks.h"
#include "pp/profile/language.h"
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
	uint32_t at =
		set_find_or_add(&data->successors, (&(struct pair){ whole, whole }), sizeof(whole));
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

/* Returns what is known of the scripts that define a name, after adding this one. */
static const struct script_name *add_script_name(struct page_data *data, const char *name,
						 const char *file)
{
	scoped(free_pointer) char *script = source_across_releases(file);
	struct script_name key = { .name = text(data, name) };

	key.script = text(data, script);
	struct script_name *known = set_entry(&data->script_names, &key, script);

	known->has_namesakes |= known->script != key.script;
	return known;
}

void page_data_find_namesakes(struct page_data *data, const struct profile *profile)
{
	vec_each(location, &profile->locations) {
		if (language_file(profile, location))
			add_script_name(data, profile_text(profile, location->name),
					profile_text(profile, location->defined_in));
	}
}

uint32_t page_data_function(struct page_data *data, const struct profile *profile, uint32_t image,
			    uint32_t name, uint32_t defined_in)
{
	const struct db_image *its = &profile->tables.images.at[image];
	const char *path = profile_text(profile, its->path);
	scoped(free_pointer) char *label = code_label(profile, image, name);
	const char *file = its->kind == DB_IMAGE_LANGUAGE ? profile_text(profile, defined_in) : "";

	if (*file && add_script_name(data, label, file)->has_namesakes) {
		scoped(free_pointer) char *plain = label;
		scoped(free_pointer) char *script = source_across_releases(file);

		label = eformat("%s (%s)", plain, script);
	}
	return function_in(data, label, path,
			   db_image_is_kernels(its)					 ? "kernel"
			   : its->kind == DB_IMAGE_JIT || its->kind == DB_IMAGE_LANGUAGE ? "program"
			   : *path == '['						 ? "other"
			   : strstr(path_base(path), ".so")				 ? "library"
							    : "program");
}

void page_data_add_bucket(struct page_data *data, struct page_buckets *to,
			  const struct profile *profile, const struct bucket *bucket, uint32_t id)
{
	const struct db_context *context = bucket_context(profile, bucket);
	struct pair who = { text(data, profile_text(profile, context->app)),
			    text(data, profile_text(profile, context->cgroup)) };
	const int64_t *time = &profile->time_steps.at[bucket->time_step].time;
	struct page_bucket key = { .time_step = set_intern(&data->time_steps, time),
				   .who = set_intern(&data->whos, &who),
				   .id = id };

	count_add(&set_entry(to, &key, count)->count, bucket->count);
}

/* Returns the page's function for a location. `known` caches it, plus one, for each location. */
static uint32_t function_of(struct page_data *data, const struct profile *profile, uint32_t *known,
			    uint32_t location)
{
	const struct location *at = &profile->locations.at[location];

	if (!known[location])
		known[location] =
			page_data_function(data, profile, at->image, at->name, at->defined_in) + 1;
	return known[location] - 1;
}

static void note_successor(void *context, const char *path, const char *first)
{
	struct page_data *data = context;
	struct pair pair = { strpool_add(&data->strings, path),
			     strpool_add(&data->strings, first) };

	set_find_or_add(&data->successors, &pair, sizeof(pair.first));
}

void page_data_add_flat(struct page_data *data, const struct profile *flat)
{
	scoped(free_pointer) uint32_t *functions = ecalloc(flat->locations.len, sizeof(*functions));

	versions_find(flat, note_successor, data);
	set_intern(&data->nodes, (&(struct pair){ 0, function_in(data, "all", "", "other") }));
	vec_each(time_step, &flat->time_steps)
		set_intern(&data->time_steps, &time_step->time);
	data->time_step_count = data->time_steps.len;
	vec_each(bucket, &flat->buckets)
		page_data_add_bucket(data, &data->flat, flat, bucket,
				     function_of(data, flat, functions, bucket->location));
}

static uint32_t node_below(struct page_data *data, uint32_t parent, uint32_t function)
{
	return set_intern(&data->nodes, (&(struct pair){ parent, function }));
}

void page_data_add_stacks(struct page_data *data, const struct profile *stacks)
{
	scoped(free_pointer) uint32_t *functions =
		ecalloc(stacks->locations.len, sizeof(*functions));
	scoped(vec_free) VEC(uint32_t) locations = { 0 };

	vec_each(bucket, &stacks->buckets) {
		const char *app = profile_text(stacks, bucket_context(stacks, bucket)->app);
		uint32_t node = node_below(data, 0, function_in(data, path_base(app), "", "other"));

		locations.len = 0;
		vec_add(&locations, bucket->location);
		for (uint32_t at = call_shown(stacks, bucket->caller, bucket->location); at;
		     at = call_further_out(stacks, at))
			vec_add(&locations, stacks->calls.at[at - 1].location);
		while (locations.len)
			node = node_below(data, node,
					  function_of(data, stacks, functions,
						      locations.at[--locations.len]));
		page_data_add_bucket(data, &data->stacks, stacks, bucket, node);
	}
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
	const struct page_bucket *a = left;
	const struct page_bucket *b = right;

	return COMPARE(a->time_step, b->time_step) ?: COMPARE(a->who, b->who) ?: COMPARE(a->id, b->id);
}

static void put_buckets(struct page_buckets *buckets, size_t time_steps, double unit,
			struct buf *out)
{
	vec_sort(buckets, in_order);
	while (buckets->len && buckets->at[buckets->len - 1].time_step >= time_steps)
		buckets->len--;
	buf_varint(out, buckets->len);
	for (size_t time_step = 0, first = 0, end = 0; time_step < time_steps;
	     time_step++, first = end) {
		while (end < buckets->len && buckets->at[end].time_step == time_step)
			end++;
		buf_varint(out, end - first);
	}
	vec_each(bucket, buckets)
		buf_varint(out, zigzag((uint64_t)bucket->who -
				       (bucket > buckets->at ? bucket[-1].who : 0)));
	vec_each(bucket, buckets)
		buf_varint(out, zigzag((uint64_t)bucket->id -
				       (bucket > buckets->at ? bucket[-1].id : 0)));
	vec_each(bucket, buckets)
		buf_varint(out, bucket->count.samples);
	vec_each(bucket, buckets)
		buf_varint(out, zigzag((uint64_t)llround(WEIGHT_STEPS *
							 ((double)bucket->count.weight / unit -
							  (double)bucket->count.samples))));
}

void page_data_put_numbers(struct page_data *data, double unit, struct buf *out)
{
	buf_varint(out, data->nodes.len);
	for (size_t i = 0; i < data->nodes.len; i++)
		buf_varint(out, i - data->nodes.at[i].first);
	vec_each(node, &data->nodes)
		buf_varint(out, node->second);
	put_buckets(&data->flat, data->time_step_count, unit, out);
	put_buckets(&data->stacks, data->time_step_count, unit, out);
	put_buckets(&data->spots, data->time_step_count, unit, out);
}

void page_data_release(struct page_data *data)
{
	strpool_release(&data->strings);
	set_release(&data->time_steps);
	set_release(&data->whos);
	set_release(&data->successors);
	set_release(&data->first_paths);
	vec_release(&data->images);
	set_release(&data->functions);
	set_release(&data->script_names);
	set_release(&data->nodes);
	set_release(&data->flat);
	set_release(&data->stacks);
	set_release(&data->spots);
}
