#include "pp/otlp/message.h"

#include "libimage/digest.h"
#include "pp/export/protobuf.h"
#include "pp/otlp/dictionary.h"
#include "pp/otlp/resource.h"

#define ID_SIZE 16

enum {
	REQUEST_RESOURCES = 1,
	REQUEST_DICTIONARY = 2,
	RESOURCE_ITSELF = 1,
	RESOURCE_SCOPES = 2,
	SCOPE_ITSELF = 1,
	SCOPE_PROFILES = 2,
	SCOPE_NAME = 1,
	SCOPE_VERSION = 2,
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLES = 2,
	PROFILE_TIME = 3,
	PROFILE_DURATION = 4,
	PROFILE_PERIOD_TYPE = 5,
	PROFILE_PERIOD = 6,
	PROFILE_ID = 7,
	PROFILE_ATTRIBUTES = 11,
	SAMPLE_STACK = 1,
	SAMPLE_ATTRIBUTES = 2,
	SAMPLE_VALUES = 4,
};

/* Samples with the same resource, time step and event belong to the same profiles. */
struct sample {
	uint32_t resource, time_step, event;
	uint32_t attributes, stack;
	uint32_t zero;
	struct count count;
	uint64_t keys; /* the sum of its rows' keys */
};

/* What a context on one host is in this message. */
struct task {
	uint32_t context, host;
	uint32_t resource, attributes;
};

struct writer {
	const struct otlp_rows *rows;
	const struct profile *profile;
	struct otlp_dictionary dictionary;
	struct otlp_entries resources, attribute_lists;
	SET(struct task) tasks;
	SET(struct sample) samples;
};

static void writer_release(struct writer *w)
{
	otlp_dictionary_release(&w->dictionary);
	otlp_entries_release(&w->resources);
	otlp_entries_release(&w->attribute_lists);
	set_release(&w->tasks);
	set_release(&w->samples);
}

static struct task task_of(struct writer *w, const struct bucket *bucket)
{
	const struct db_context *context = bucket_context(w->profile, bucket);
	struct otlp_dictionary *d = &w->dictionary;
	scoped(buf_release) struct buf bytes = { 0 };
	struct task key = { .context = bucket->context,
			    .host = w->profile->time_steps.at[bucket->time_step].host };
	size_t known = w->tasks.len;
	struct task *task = set_entry(&w->tasks, &key, resource);

	if (w->tasks.len == known)
		return *task;
	otlp_resource_write(w->profile, context, key.host, w->rows->attributes, &bytes);
	task->resource = otlp_entries_add(&w->resources, &bytes);
	if (context->comm)
		buf_varint(&bytes, otlp_text_attribute(d, "thread.name",
						       profile_text(w->profile, context->comm)));
	if (context->tid)
		buf_varint(&bytes, otlp_number_attribute(d, "thread.id", context->tid - 1));
	if (context->cpu)
		buf_varint(&bytes,
			   otlp_number_attribute(d, "cpu.logical_number", context->cpu - 1));
	if (context->labels && streq(profile_text(w->profile, context->event), DB_OFF_CPU))
		buf_varint(&bytes, otlp_text_attribute(d, "everprof.wait",
						       profile_text(w->profile, context->labels)));
	task->attributes = otlp_entries_add(&w->attribute_lists, &bytes);
	return *task;
}

static void add_row(struct writer *w, const struct otlp_row *row)
{
	struct task task = task_of(w, row->bucket);
	struct sample key = { .resource = task.resource,
			      .time_step = row->bucket->time_step,
			      .event = bucket_context(w->profile, row->bucket)->event,
			      .attributes = task.attributes,
			      .stack = otlp_stack(&w->dictionary, row->bucket) };
	struct sample *sample = set_entry(&w->samples, &key, count);

	count_add(&sample->count, row->bucket->count);
	sample->keys += row->key;
}

static int by_profile(const void *left, const void *right)
{
	const struct sample *a = left;
	const struct sample *b = right;

	return COMPARE(a->resource, b->resource) ?: COMPARE(a->time_step, b->time_step) ?: COMPARE(a->event, b->event);
}

/* Returns the event whose samples a backend is to show as CPU time, or NULL. There is only one,
 * because a backend would add up the time of several. */
static const struct event_total *cpu_event(const struct profile *profile)
{
	const struct event_total *chosen = NULL;

	vec_each(event, &profile->events) {
		if (event_is_cpu(profile, event) &&
		    (!chosen || (event_is_time(profile, event) && !event_is_time(profile, chosen))))
			chosen = event;
	}
	return chosen;
}

struct value_type {
	const char *type, *unit;
};

static const struct value_type cpu_time = { "cpu", "nanoseconds" };

static struct value_type weight_type(const struct profile *profile, const struct event_total *event)
{
	const char *name = profile_text(profile, event->name);

	if (!event_is_time(profile, event))
		return (struct value_type){ name, "count" };
	if (event == cpu_event(profile))
		return cpu_time;
	return (struct value_type){ streq(name, DB_OFF_CPU) ? "off_cpu" : name, "nanoseconds" };
}

static void put_type(struct writer *w, unsigned field, struct value_type type, struct buf *out)
{
	uint32_t name = otlp_string(&w->dictionary, type.type);

	PROTO_MESSAGE(out, field, name, otlp_string(&w->dictionary, type.unit));
}

/* A count of samples, times its period, is their weight; for cycles, it is their CPU time. A time
 * off the CPU has no period, because each wait has its own length. */
static void put_types(struct writer *w, const struct sample *total, bool is_weight, struct buf *out)
{
	const struct event_total *event = profile_event(w->profile, total->event);
	struct value_type type = weight_type(w->profile, event);
	double period = (double)total->count.weight / (double)MAX(total->count.samples, 1);

	put_type(w, PROFILE_SAMPLE_TYPE,
		 is_weight ? type : (struct value_type){ "samples", "count" }, out);
	if (is_weight && streq(type.type, "off_cpu"))
		return;
	if (!is_weight && event == cpu_event(w->profile) && !event_is_time(w->profile, event)) {
		type = cpu_time;
		period *= (double)event->cpu_ns / (double)MAX(event->all.weight, 1);
	}
	put_type(w, PROFILE_PERIOD_TYPE, type, out);
	proto_number(out, PROFILE_PERIOD, (uint64_t)MIN(period + 0.5, 0x1p62));
}

/* The same samples get the same id, so that a receiver can tell when they are sent again. */
static void put_id(struct writer *w, const struct sample *total, bool is_weight, struct buf *out)
{
	const struct time_step *step = &w->profile->time_steps.at[total->time_step];
	struct cursor resource = otlp_entries_get(&w->resources, total->resource);
	scoped(buf_release) struct buf facts = { 0 };
	char digits[IMAGE_ID_TEXT];
	uint8_t id[ID_SIZE];

	PROTO_MESSAGE(&facts, 1, is_weight, (uint64_t)step->start, (uint64_t)step->end, total->keys,
		      total->count.samples, total->count.weight);
	buf_put(&facts, resource.data, resource.len);
	image_id_of_bytes(facts.data, facts.len, digits);
	for (size_t i = 0; i < ID_SIZE; i++)
		id[i] = (uint8_t)strtoul((char[]){ digits[2 * i], digits[2 * i + 1], 0 }, NULL, 16);
	proto_bytes(out, PROFILE_ID, id, ID_SIZE);
}

/* A profile has one value for each sample, so counts and weights each get a profile. */
static void put_profile(struct writer *w, const struct sample *first, const struct sample *end,
			bool is_weight, struct buf *scope)
{
	const struct time_step *step = &w->profile->time_steps.at[first->time_step];
	scoped(buf_release) struct buf out = { 0 };
	scoped(buf_release) struct buf sample = { 0 };
	scoped(buf_release) struct buf packed = { 0 };
	struct sample total = { first->resource, first->time_step, .event = first->event };

	for (const struct sample *at = first; at < end; at++) {
		struct cursor attributes = otlp_entries_get(&w->attribute_lists, at->attributes);

		proto_number(&sample, SAMPLE_STACK, at->stack);
		if (attributes.len)
			proto_bytes(&sample, SAMPLE_ATTRIBUTES, attributes.data, attributes.len);
		buf_varint(&packed, is_weight ? at->count.weight : at->count.samples);
		proto_inner(&sample, SAMPLE_VALUES, &packed);
		proto_inner(&out, PROFILE_SAMPLES, &sample);
		count_add(&total.count, at->count);
		total.keys += at->keys;
	}
	put_types(w, &total, is_weight, &out);
	proto_fixed64(&out, PROFILE_TIME, (uint64_t)step->start);
	proto_number(&out, PROFILE_DURATION, (uint64_t)MAX(step->end - step->start, 0));
	put_id(w, &total, is_weight, &out);
	buf_varint(&packed, otlp_text_attribute(&w->dictionary, "everprof.event",
						profile_text(w->profile, first->event)));
	proto_inner(&out, PROFILE_ATTRIBUTES, &packed);
	proto_inner(scope, SCOPE_PROFILES, &out);
}

/* Writes the resource of `first` with all its profiles, and returns the next resource's first
 * sample. */
static const struct sample *put_resource(struct writer *w, const struct sample *first,
					 struct buf *out)
{
	const struct sample *last = &w->samples.at[w->samples.len - 1];
	struct cursor resource = otlp_entries_get(&w->resources, first->resource);
	scoped(buf_release) struct buf scope = { 0 };
	scoped(buf_release) struct buf inner = { 0 };
	const struct sample *at = first;

	proto_bytes(&inner, SCOPE_NAME, PACKAGE_TARNAME, strlen(PACKAGE_TARNAME));
	proto_bytes(&inner, SCOPE_VERSION, PACKAGE_VERSION, strlen(PACKAGE_VERSION));
	proto_inner(&scope, SCOPE_ITSELF, &inner);
	for (const struct sample *end = at; at <= last && at->resource == first->resource;
	     at = end) {
		while (end <= last && by_profile(at, end) == 0)
			end++;
		put_profile(w, at, end, false, &scope);
		put_profile(w, at, end, true, &scope);
	}
	proto_bytes(&inner, RESOURCE_ITSELF, resource.data, resource.len);
	proto_inner(&inner, RESOURCE_SCOPES, &scope);
	proto_inner(out, REQUEST_RESOURCES, &inner);
	return at;
}

void otlp_message_write(const struct otlp_rows *rows, size_t first, size_t end, struct buf *out)
{
	scoped(writer_release) struct writer w = { .rows = rows, .profile = rows->profile };
	scoped(buf_release) struct buf dictionary = { 0 };

	otlp_dictionary_init(&w.dictionary, rows->profile, rows->hidden);
	for (size_t i = first; i < end; i++)
		add_row(&w, &rows->all.at[i]);
	vec_sort(&w.samples, by_profile);
	for (const struct sample *at = w.samples.at; at && at < w.samples.at + w.samples.len;)
		at = put_resource(&w, at, out);
	otlp_dictionary_write(&w.dictionary, &dictionary);
	proto_inner(out, REQUEST_DICTIONARY, &dictionary);
}

struct error *otlp_write(const struct profile *profile, const struct stack_choice *choice,
			 struct buf *out)
{
	scoped(otlp_pairs_release) struct otlp_pairs attributes = { 0 };
	scoped(otlp_rows_release) struct otlp_rows rows = { profile, &choice->hide,
							    .attributes = &attributes };

	TRY(otlp_attributes_read(&attributes));
	otlp_rows_list(&rows);
	otlp_message_write(&rows, 0, rows.all.len, out);
	return NULL;
}
