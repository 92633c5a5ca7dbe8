#include "pp/view/data.h"

#include <math.h>

#include "libbase/clock.h"
#include "libbase/text/text.h"
#include "libdb/format/position.h"
#include "pp/format/reasons.h"
#include "pp/profile/frames.h"
#include "pp/profile/language.h"
#include "pp/view/versions.h"

#define WEIGHT_STEPS 16

static uint32_t text(struct page_data *data, const char *string)
{
	return strpool_add(&data->strings, string);
}

/* The versions of a file are one image, so that its functions can be compared across a deploy. */
static uint32_t image_at(struct page_data *data, const char *path, const char *kind,
			 const char *no_names)
{
	uint32_t whole = text(data, path);
	uint32_t at =
		set_find_or_add(&data->successors, (&(struct pair){ whole, whole }), sizeof(whole));
	uint32_t image = set_intern(&data->first_paths, &data->successors.at[at].second);

	if (image == data->images.len)
		vec_add(&data->images, { whole, text(data, kind), no_names });
	if (data->images.at[image].path != whole) {
		scoped(free_pointer) char *any = eformat("*/%s", path_base(path));

		data->images.at[image].path = text(data, any);
	}
	return image;
}

/* Returns the function for a frame that is no code: the root, or an application. */
static uint32_t heading(struct page_data *data, const char *name)
{
	struct page_function function = { .name = text(data, *name ? name : "[unknown]") };

	function.image = image_at(data, "", "other", NULL);
	return set_intern(&data->functions, &function);
}

static const char *kind_of(const struct db_image *image, const char *path)
{
	if (db_image_is_kernels(image))
		return "kernel";
	if (image->kind == DB_IMAGE_JIT || image->kind == DB_IMAGE_LANGUAGE)
		return "program";
	return *path == '[' ? "other" : strstr(path_base(path), ".so") ? "library" : "program";
}

char *page_script_of(const struct profile *profile, uint32_t image, uint32_t defined_in)
{
	return image_is_language(profile, image) && defined_in
		       ? source_across_releases(profile_text(profile, defined_in))
		       : estrdup("");
}

uint32_t page_data_function(struct page_data *data, const struct profile *profile, uint32_t image,
			    uint32_t name, uint32_t defined_in)
{
	const struct db_image *its = &profile->tables.images.at[image];
	const char *path = profile_text(profile, its->path);
	scoped(free_pointer) char *label = code_label(profile, image, name);
	scoped(free_pointer) char *script = page_script_of(profile, image, defined_in);
	struct page_function function = { .name = text(data, label), .is_unnamed = !name };

	function.script = text(data, script);
	function.image = image_at(data, path, kind_of(its, path), image_without_names(its));
	return set_intern(&data->functions, &function);
}

static bool is_timed(const struct profile *profile)
{
	return profile->query->needs.keys & BY_TIME;
}

static uint32_t who_of(struct page_data *data, const struct profile *profile, uint32_t number,
		       uint32_t host)
{
	const struct db_context *context = &profile->tables.contexts.at[number];
	struct page_who who = { .app = text(data, profile_text(profile, context->app)) };

	who.cgroup = text(data, profile_text(profile, context->cgroup));
	who.thread = text(data, profile_text(profile, context->comm));
	if (profile->units.len)
		who.unit = text(data, profile_text(profile, profile->units.at[number]));
	who.host = text(data, profile_text(profile, host));
	return set_intern(&data->whos, &who);
}

/* The node of a call, in the stacks of one application. */
struct known_call {
	uint32_t app, call;
	uint32_t node;
};

/* Remembers the page's numbers for the things of one profile. */
struct numbering {
	struct page_data *data;
	const struct profile *profile;
	uint32_t *functions; /* by location, plus one */
	struct pair *whos;   /* by context: the host that it last had, and that who plus one */
	SET(struct known_call) calls;
};

static struct numbering numbering_for(struct page_data *data, const struct profile *profile)
{
	return (struct numbering){ data, profile, ecalloc(profile->locations.len, sizeof(uint32_t)),
				   .whos = ecalloc(profile->tables.contexts.len,
						   sizeof(struct pair)) };
}

static void numbering_release(struct numbering *n)
{
	free(n->functions);
	free(n->whos);
	set_release(&n->calls);
}

static uint32_t function_of(struct numbering *n, uint32_t location)
{
	const struct location *at = &n->profile->locations.at[location];

	if (!n->functions[location])
		n->functions[location] = 1 + page_data_function(n->data, n->profile, at->image,
								at->name, at->defined_in);
	return n->functions[location] - 1;
}

static void add_count(struct numbering *n, struct page_buckets *to, const struct bucket *bucket,
		      uint32_t host, uint32_t time_step, uint32_t id)
{
	struct pair *who = &n->whos[bucket->context];

	if (!who->second || who->first != host)
		*who = (struct pair){ host,
				      who_of(n->data, n->profile, bucket->context, host) + 1 };
	vec_add(to, { (uint64_t)(who->second - 1) << 32 | id, time_step, bucket->count });
}

static void add_numbered(struct numbering *n, struct page_buckets *to, const struct bucket *bucket,
			 uint32_t id)
{
	const struct profile *profile = n->profile;
	const struct time_step *its = profile->time_steps.at + bucket->time_step;
	struct page_step step = { .key = is_timed(profile) ? its->time : n->data->side };
	uint32_t time_step = set_find(&n->data->time_steps, &step, sizeof(step.key));
	uint32_t host =
		profile->query->needs.keys & BY_HOST ? its->host : profile->coverage.setup.host;

	if (time_step != UINT32_MAX)
		add_count(n, to, bucket, host, time_step, id);
}

static void note_successor(void *context, const char *path, const char *first)
{
	struct page_data *data = context;
	struct pair pair = { text(data, path), text(data, first) };

	set_find_or_add(&data->successors, &pair, sizeof(pair.first));
}

void page_data_begin(struct page_data *data, const struct profile *profiles, size_t count)
{
	versions_find(profiles, count, note_successor, data);
	set_intern(&data->nodes, (&(struct pair){ 0, heading(data, "all") }));
}

void page_data_add_steps(struct page_data *data, const struct profile *profile)
{
	const struct coverage *all = &profile->coverage;

	if (!is_timed(profile)) {
		struct page_step step = { --data->side, all->start, all->end,
					  profile->events.len ? profile->events.at->covered
							      : all->covered };

		set_find_or_add(&data->time_steps, &step, sizeof(step.key));
		return;
	}
	vec_each(its, &profile->time_steps) {
		struct page_step step = { its->time, its->start, its->end, its->covered };

		set_find_or_add(&data->time_steps, &step, sizeof(step.key));
	}
}

void page_data_add_totals(struct page_data *data, const struct profile *profile)
{
	scoped(numbering_release) struct numbering n = numbering_for(data, profile);

	vec_each(bucket, &profile->buckets)
		add_numbered(&n, &data->flat, bucket, 0);
}

void page_data_add_flat(struct page_data *data, const struct profile *flat)
{
	scoped(numbering_release) struct numbering n = numbering_for(data, flat);

	vec_each(bucket, &flat->buckets)
		add_numbered(&n, &data->flat, bucket, function_of(&n, bucket->location));
}

static uint32_t node_below(struct page_data *data, uint32_t parent, uint32_t function)
{
	return set_intern(&data->nodes, (&(struct pair){ parent, function }));
}

/* Call 0 is the application itself. */
static uint32_t node_of_call(struct numbering *n, struct known_call key)
{
	const size_t key_size = offsetof(struct known_call, node);
	scoped(vec_free) VEC(uint32_t) unknown = { 0 };
	uint32_t found;

	while ((found = set_find(&n->calls, &key, key_size)) == UINT32_MAX) {
		vec_add(&unknown, key.call);
		if (!key.call)
			break;
		key.call = call_further_out(n->profile, key.call);
	}
	key.node = found < n->calls.len ? n->calls.at[found].node : 0;
	while (unknown.len) {
		key.call = unknown.at[--unknown.len];
		key.node = node_below(
			n->data, key.node,
			key.call ? function_of(n, n->profile->calls.at[key.call - 1].location)
				 : heading(n->data, path_base(profile_text(n->profile, key.app))));
		set_find_or_add(&n->calls, &key, key_size);
	}
	return key.node;
}

static uint32_t node_of(struct numbering *n, const struct bucket *bucket)
{
	struct known_call key = { .app = bucket_context(n->profile, bucket)->app,
				  .call = call_shown(n->profile, bucket->caller,
						     bucket->location) };
	uint32_t caller = node_of_call(n, key);

	return node_below(n->data, caller, function_of(n, bucket->location));
}

void page_data_add_stacks(struct page_data *data, const struct profile *stacks)
{
	scoped(numbering_release) struct numbering n = numbering_for(data, stacks);

	vec_each(bucket, &stacks->buckets)
		add_numbered(&n, &data->stacks, bucket, node_of(&n, bucket));
}

void page_data_add_spots(struct page_data *data, const struct profile *code, const uint32_t *spots)
{
	scoped(numbering_release) struct numbering n = numbering_for(data, code);
	/* A server has applied the zoom, and its page needs no callers. */
	bool has_stacks = data->stacks.len && (code->query->needs.keys & BY_STACK);

	vec_each(bucket, &code->buckets) {
		if (!spots[bucket->location])
			continue;
		struct pair site = { spots[bucket->location] - 1,
				     has_stacks ? node_of(&n, bucket) : 0 };

		add_numbered(&n, &data->spots, bucket, set_intern(&data->sites, &site));
	}
}

void page_data_add_timed(struct page_data *data, const struct profile *profile,
			 const struct bucket *buckets, size_t count)
{
	scoped(numbering_release) struct numbering n = numbering_for(data, profile);

	for (const struct bucket *bucket = buckets; bucket < buckets + count; bucket++)
		add_count(&n, &data->timed, bucket, profile->coverage.setup.host, bucket->time_step,
			  node_of(&n, bucket));
}

static void put_name(const struct page_data *data, struct json *json, const char *name,
		     uint32_t number)
{
	json_text(json, name, strpool_get(&data->strings, number));
}

static void put_names(const struct page_data *data, struct json *json)
{
	json_open(json, "whos", '[');
	vec_each(who, &data->whos) {
		json_open(json, NULL, '{');
		put_name(data, json, "app", who->app);
		put_name(data, json, "cgroup", who->cgroup);
		put_name(data, json, "unit", who->unit);
		put_name(data, json, "thread", who->thread);
		put_name(data, json, "host", who->host);
		json_close(json, '}');
	}
	json_close(json, ']');
	json_open(json, "images", '[');
	vec_each(image, &data->images) {
		json_open(json, NULL, '{');
		put_name(data, json, "path", image->path);
		put_name(data, json, "kind", image->kind);
		json_text(json, "no_names", image->no_names);
		json_close(json, '}');
	}
	json_close(json, ']');
	json_open(json, "functions", '[');
	vec_each(function, &data->functions) {
		json_open(json, NULL, '[');
		put_name(data, json, NULL, function->name);
		json_count(json, NULL, function->image);
		put_name(data, json, NULL, function->script);
		json_flag(json, NULL, function->is_unnamed);
		json_close(json, ']');
	}
	json_close(json, ']');
}

static void put_steps(const struct page_data *data, struct json *json)
{
	json_open(json, "moments", '[');
	vec_each(step, &data->time_steps) {
		json_open(json, NULL, '[');
		json_real(json, NULL, (double)step->start / SECOND);
		json_real(json, NULL, (double)step->end / SECOND);
		json_real(json, NULL, (double)step->covered / SECOND);
		json_close(json, ']');
	}
	json_close(json, ']');
}

static void merge_buckets(struct page_buckets *buckets)
{
	struct page_bucket *all = buckets->at;
	size_t kept = 0;

	if (buckets->len)
		sort_by_image(all, buckets->len, sizeof(*all));
	vec_each(bucket, buckets) {
		if (kept && all[kept - 1].time_step == bucket->time_step &&
		    all[kept - 1].who_and_id == bucket->who_and_id)
			count_add(&all[kept - 1].count, bucket->count);
		else
			all[kept++] = *bucket;
	}
	buckets->len = kept;
}

/* Writes one half of each `who_and_id`, as differences. */
static void put_halves(const struct page_buckets *buckets, unsigned shift, struct buf *out)
{
	uint64_t last = 0;

	vec_each(bucket, buckets) {
		uint64_t half = (uint32_t)(bucket->who_and_id >> shift);

		buf_varint(out, zigzag(half - last));
		last = half;
	}
}

static void put_buckets(struct page_buckets *buckets, size_t time_steps, double unit,
			struct buf *out)
{
	merge_buckets(buckets);
	buf_varint(out, buckets->len);
	for (size_t time_step = 0, first = 0, end = 0; time_step < time_steps;
	     time_step++, first = end) {
		while (end < buckets->len && buckets->at[end].time_step == time_step)
			end++;
		buf_varint(out, end - first);
	}
	put_halves(buckets, 32, out);
	put_halves(buckets, 0, out);
	vec_each(bucket, buckets)
		buf_varint(out, bucket->count.samples);
	vec_each(bucket, buckets)
		buf_varint(out, zigzag((uint64_t)llround(WEIGHT_STEPS *
							 ((double)bucket->count.weight / unit -
							  (double)bucket->count.samples))));
}

void page_data_finish(struct page_data *data, double unit, struct json *json)
{
	struct buf *out = json->out;

	put_steps(data, json);
	put_names(data, json);
	json_close(json, '}');
	buf_byte(out, 0);
	buf_varint(out, data->nodes.len);
	for (size_t i = 0; i < data->nodes.len; i++)
		buf_varint(out, i - data->nodes.at[i].first);
	vec_each(node, &data->nodes)
		buf_varint(out, node->second);
	put_buckets(&data->flat, data->time_steps.len, unit, out);
	put_buckets(&data->stacks, data->time_steps.len, unit, out);
	put_buckets(&data->spots, data->time_steps.len, unit, out);
	put_buckets(&data->timed, data->cells, unit, out);
	buf_varint(out, data->sites.len);
	vec_each(site, &data->sites)
		buf_varint(out, site->first);
	vec_each(site, &data->sites)
		buf_varint(out, site->second);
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
	set_release(&data->nodes);
	vec_release(&data->flat);
	vec_release(&data->stacks);
	vec_release(&data->spots);
	set_release(&data->sites);
	vec_release(&data->timed);
}
