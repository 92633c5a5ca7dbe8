#include "pp/view/view.h"

#include <nettle/base64.h>

#include "libbase/clock.h"
#include "libbase/gzip.h"
#include "libbase/text/text.h"
#include "pp/changes/happenings.h"
#include "pp/format/header.h"
#include "pp/query/advice.h"
#include "pp/query/step.h"
#include "pp/scan/prune.h"
#include "pp/time/format.h"
#include "pp/view/code.h"

#define MAX_BYTES 7000000 /* before base64 adds a third */
#define MAX_BUCKETS 800000
#define MAX_FUNCTIONS 200
#define MAX_ATTEMPTS 5

/* The files of pp/view/page, split into the text before the data and the text after it. */
static const unsigned char opening[] = {
#include "page-opening.inc"
};
static const unsigned char closing[] = {
#include "page-closing.inc"
};

enum question {
	FLAT,
	STACKS,
	CODE,
	QUESTIONS
};

struct maker {
	const struct profile *overview;
	struct symbolizer *symbolizer;
	struct annotate_settings settings;
	struct query queries[QUESTIONS];
	struct profile profiles[QUESTIONS];
	struct happenings happenings;
	struct strpool annotated; /* the raw names of the functions whose code is included */
};

static void maker_release(struct maker *m)
{
	for (enum question i = 0; i < QUESTIONS; i++)
		profile_release(&m->profiles[i]);
	happenings_release(&m->happenings);
	strpool_release(&m->annotated);
}

static struct error *ask(struct maker *m, enum question question, unsigned keys)
{
	struct query *query = &m->queries[question];

	*query = *m->overview->query;
	query->needs = (struct needs){ .keys = HAPPENINGS_KEYS | keys };
	query->max_buckets = question == CODE ? 0 : MAX_BUCKETS;
	query->detailed = question == CODE ? &m->annotated : NULL;
	return query_run(query, m->symbolizer, &m->profiles[question]);
}

static void keep_annotated(struct maker *m, size_t max)
{
	struct profile *code = &m->profiles[CODE];
	size_t kept = 0;

	strpool_release(&m->annotated);
	page_code_choose(&m->profiles[FLAT], max, &m->annotated);
	vec_each(bucket, &code->buckets) {
		uint32_t name = code->locations.at[bucket->location].raw_name;

		if (name && strpool_find(&m->annotated, profile_text(code, name)))
			code->buckets.at[kept++] = *bucket;
	}
	code->buckets.len = kept;
}

static void put_notes(struct maker *m, struct json *json)
{
	scoped(texts_release) struct texts notes = { 0 };
	uint64_t stacks = m->profiles[STACKS].coverage.pruned_below;
	uint64_t flat = m->profiles[FLAT].coverage.pruned_below;

	if (m->overview->query->step > MILLISECOND)
		texts_add(&notes,
			  "Time is in steps of %s. A page of a shorter range has finer ones.",
			  show_duration(m->overview->query->step).text);
	if (stacks)
		texts_add(
			&notes,
			"In the flame graph, a stack with fewer than %s samples in a step is pruned: it ends in [pruned], below the callers that have more.",
			show_count(stacks).text);
	if (flat)
		texts_add(
			&notes,
			"In the table of symbols, a function with fewer than %s samples in a step is pruned: it counts there as its image's [pruned].",
			show_count(flat).text);
	texts_add(&notes, "%sCode is included for %zu function%s, near the samples.",
		  stacks || flat ? "" : "No stack or function was pruned. ", m->annotated.texts.len,
		  plural(m->annotated.texts.len));
	vec_each(note, m->symbolizer->notes)
		texts_add_once(&notes, "%s", *note);
	json_open(json, "notes", '[');
	vec_each(note, &notes)
		json_text(json, NULL, *note);
	json_close(json, ']');
}

static void put_times(const struct maker *m, struct json *json)
{
	json_open(json, "moments", '[');
	vec_each(time_step, &m->profiles[FLAT].time_steps) {
		json_open(json, NULL, '[');
		json_real(json, NULL, (double)time_step->start / SECOND);
		json_real(json, NULL, (double)time_step->end / SECOND);
		json_real(json, NULL, (double)time_step->covered / SECOND);
		json_real(json, NULL, (double)zone_offset(time_step->start));
		json_close(json, ']');
	}
	json_close(json, ']');
	json_open(json, "happenings", '[');
	vec_each(happening, &m->happenings)
		happening_json(happening, json);
	json_close(json, ']');
}

/* Writes the header and the event. Returns the weight of an average sample. */
static double put_event(const struct profile *flat, struct json *json)
{
	const struct event_total *event = flat->events.at;
	double samples = (double)MAX(event->all.samples, 1);
	double weight = (double)MAX(event->all.weight, 1) / samples;
	scoped(page_release) struct page header = { 0 };
	scoped(free_pointer) char *unit =
		eformat("%.12g", event->cpu_ns ? (double)event->cpu_ns / SECOND / samples : weight);

	header_text(flat, &header);
	json_text(json, "header", buf_text(&header.text));
	json_text(json, "event", profile_text(flat, event->name));
	json_flag(json, "measures_cpu", event_is_cpu(flat, event));
	json_raw(json, "unit", unit);
	return weight;
}

static void pack(struct maker *m, struct buf *out)
{
	scoped(page_data_release) struct page_data data = { 0 };
	scoped(listing_release) struct listing listing = { .profile = &m->profiles[CODE],
							   .symbolizer = m->symbolizer,
							   .settings = &m->settings };
	scoped(sources_release) struct sources sources = { .listing = &listing };
	scoped(buf_release) struct buf bytes = { 0 };
	struct json json = { .out = &bytes, .is_one_line = true };

	page_data_find_namesakes(&data, &m->profiles[FLAT]);
	page_data_find_namesakes(&data, &m->profiles[STACKS]);
	page_data_add_flat(&data, &m->profiles[FLAT]);
	page_data_add_stacks(&data, &m->profiles[STACKS]);
	listing_build(&listing);
	json_open(&json, NULL, '{');
	double unit = put_event(&m->profiles[FLAT], &json);

	put_times(m, &json);
	page_code_put(&sources, &data, &json);
	page_data_put_names(&data, &json);
	put_notes(m, &json);
	json_close(&json, '}');
	buf_byte(&bytes, 0);
	page_data_put_numbers(&data, unit, &bytes);
	out->len = 0;
	gzip_put(out, &bytes, false);
}

struct error *view_write(const struct profile *overview, struct symbolizer *symbolizer,
			 const struct annotate_settings *sources, struct buf *out)
{
	scoped(maker_release) struct maker m = { .overview = overview,
						 .symbolizer = symbolizer,
						 .settings = *sources };
	scoped(buf_release) struct buf packed = { 0 };

	m.settings.source = m.settings.assembly = true;
	TRY(ask(&m, FLAT, BY_SYMBOL));
	advise_on_samples(&m.profiles[FLAT], symbolizer->notes);
	advise_on_names(&m.profiles[FLAT], symbolizer->notes);
	if (!m.profiles[FLAT].buckets.len)
		return error_failed("there are no samples to show");
	happenings_find(&m.profiles[FLAT], &m.happenings);
	page_code_choose(&m.profiles[FLAT], MAX_FUNCTIONS, &m.annotated);
	TRY(ask(&m, STACKS, BY_SYMBOL | BY_STACK));
	TRY(ask(&m, CODE, BY_ADDRESS));
	for (unsigned attempt = 0; attempt < MAX_ATTEMPTS && (!attempt || packed.len > MAX_BYTES);
	     attempt++) {
		for (enum question i = FLAT; attempt && i <= STACKS; i++) {
			m.queries[i].max_buckets = MAX_BUCKETS >> attempt;
			prune_finish(&(struct pruner){ &m.profiles[i],
						       .settled = m.profiles[i].buckets.len });
		}
		keep_annotated(&m, MAX_FUNCTIONS >> attempt);
		pack(&m, &packed);
	}
	buf_put(out, opening, sizeof(opening));
	base64_encode_raw((char *)buf_room(out, BASE64_ENCODE_RAW_LENGTH(packed.len)), packed.len,
			  packed.data);
	out->len += BASE64_ENCODE_RAW_LENGTH(packed.len);
	buf_put(out, closing, sizeof(closing));
	return NULL;
}
