#include "pp/view/view.h"

#include "libbase/clock.h"
#include "libbase/gzip.h"
#include "libbase/text/text.h"
#include "pp/causes/happenings.h"
#include "pp/incidents/find.h"
#include "pp/incidents/output.h"
#include "pp/query/advice.h"
#include "pp/query/step.h"
#include "pp/scan/prune.h"
#include "pp/time/format.h"
#include "pp/view/coarse.h"
#include "pp/view/code.h"
#include "pp/view/crowds.h"
#include "pp/view/facts.h"
#include "pp/view/heat.h"
#include "pp/view/page.h"

#define MAX_BYTES 7000000 /* before base64 adds a third */
#define MAX_BUCKETS 600000
#define MAX_FUNCTIONS 200
#define MAX_CODE_STEPS 30
#define MAX_ATTEMPTS 5
#define CONTEXT 4 /* lines or instructions shown on each side of a sample */

enum question {
	FLAT,
	STACKS,
	CODE,
	ALL_HOSTS, /* like FLAT, if that keeps several hosts apart */
	QUESTIONS
};

struct maker {
	const struct profile *overview;
	struct symbolizer *symbolizer;
	struct annotate_settings settings;
	unsigned crowd_keys;	     /* see crowds_choose_keys() */
	const struct profile *whole; /* FLAT or ALL_HOSTS */
	struct heat_samples heat;
	struct incidents incidents;
	struct query queries[QUESTIONS];
	struct profile profiles[QUESTIONS];
	struct strpool annotated; /* the raw names of the functions whose code is included */
};

static void maker_release(struct maker *m)
{
	for (enum question i = 0; i < QUESTIONS; i++)
		profile_release(&m->profiles[i]);
	strpool_release(&m->annotated);
	heat_samples_release(&m->heat);
	incidents_release(&m->incidents);
}

static struct error *ask(struct maker *m, enum question question, unsigned keys)
{
	struct query *query = &m->queries[question];

	*query = *m->overview->query;
	query->needs = (struct needs){ .keys = HAPPENINGS_KEYS | keys };
	query->needs.keys |= question == ALL_HOSTS ? 0 : m->crowd_keys;
	query->max_buckets = question != CODE ? MAX_BUCKETS : keys & BY_STACK ? 2 * MAX_BUCKETS : 0;
	query->detailed = question == CODE ? &m->annotated : NULL;
	if (question == CODE)
		query->step = coarse_step(m->overview, MAX_CODE_STEPS);
	profile_release(&m->profiles[question]);
	m->profiles[question] = (struct profile){ 0 };
	return query_run(query, m->symbolizer, &m->profiles[question]);
}

/* The code's counts are exact, so it has all of its callers or none. */
static struct error *ask_code(struct maker *m)
{
	if (coarse_has_few_samples(m->overview)) {
		TRY(ask(m, CODE, BY_ADDRESS | BY_STACK));
		if (!m->profiles[CODE].coverage.pruned_below)
			return NULL;
	}
	return ask(m, CODE, BY_ADDRESS);
}

static struct error *ask_flat(struct maker *m)
{
	const struct profile *flat = m->whole = &m->profiles[FLAT];

	TRY(crowds_choose_keys(m->overview, MAX_BUCKETS, m->symbolizer, &m->crowd_keys));
	TRY(ask(m, FLAT, BY_SYMBOL));
	vec_each(step, &flat->time_steps) {
		if (step->host != flat->time_steps.at->host) {
			m->whole = &m->profiles[ALL_HOSTS];
			return ask(m, ALL_HOSTS, BY_SYMBOL);
		}
	}
	return NULL;
}

static void keep_annotated(struct maker *m, size_t max)
{
	struct profile *code = &m->profiles[CODE];
	size_t kept = 0;

	strpool_release(&m->annotated);
	page_code_choose(m->whole, max, &m->annotated);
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
	bool is_pruned = facts_note_pruning(&m->profiles[STACKS], &notes);

	is_pruned |= facts_note_pruning(&m->profiles[FLAT], &notes);
	texts_add(&notes, "%sCode is included for %zu function%s, near the samples.",
		  is_pruned ? "" : "No stack or function was pruned. ", m->annotated.texts.len,
		  plural(m->annotated.texts.len));
	if (!(m->crowd_keys & BY_COMM))
		texts_add(
			&notes,
			"There are too many threads to filter by in one file; use --comm, or 'everprof serve'.");
	if (!(m->crowd_keys & BY_HOST))
		texts_add(
			&notes,
			"There are too many hosts to filter by in one file; use --host, or 'everprof serve'.");
	vec_each(note, m->symbolizer->notes)
		texts_add_once(&notes, "%s", *note);
	facts_put_texts("notes", &notes, json);
}

static void add_numbers(struct texts *words, const char *option, const struct numbers *numbers)
{
	vec_each(number, numbers)
		texts_add(words, "--%s=%u", option, *number);
}

/* Writes the options that select the page's samples, other than by time and event. */
static void put_options(const struct profile *profile, struct json *json)
{
	const struct selection *s = &profile->query->selection;
	const struct {
		const char *option;
		const struct texts *values;
	} lists[] = { { "image", &s->images },	       { "app", &s->apps },
		      { "symbol", &s->symbols },       { "comm", &s->comms },
		      { "cgroup", &s->cgroups },       { "unit", &s->units },
		      { "host", &s->hosts },	       { "build-id", &s->build_ids },
		      { "container", &s->containers }, { "pod", &s->pods },
		      { "namespace", &s->namespaces }, { "title", &s->titles } };
	scoped(texts_release) struct texts words = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
		vec_each(value, lists[i].values)
			texts_add_once(&words, "--%s=%s", lists[i].option, *value);
	}
	add_numbers(&words, "pid", &s->pids);
	add_numbers(&words, "tid", &s->tids);
	vec_each(cpu, &s->cpus)
		texts_add(&words, "--cpu=%d", *cpu);
	if (s->range.run == DB_RUN_ALL)
		texts_add(&words, "--run=all");
	else if (profile->coverage.setup.run)
		texts_add(&words, "--run=%u", profile->coverage.setup.run);
	else if (profile->last_run)
		texts_add(&words, "--run=daemon");
	facts_put_texts("options", &words, json);
}

static void put_merged_keys(unsigned kept, struct json *json)
{
	json_open(json, "merged_keys", '[');
	if (!(kept & BY_COMM))
		json_text(json, NULL, "thread");
	if (!(kept & BY_HOST))
		json_text(json, NULL, "host");
	json_close(json, ']');
}

/* Files each longer step of the code under the first of the page's steps in it, and lists those. */
static void align_code_steps(struct maker *m, struct json *json)
{
	const struct profile *flat = m->whole;
	int64_t step = m->queries[CODE].step;

	if (step == m->queries[FLAT].step)
		return;
	json_open(json, "code_starts", '[');
	vec_each(fine, &flat->time_steps) {
		int64_t start = step_start(fine->start, step);

		if (fine > flat->time_steps.at && step_start(fine[-1].start, step) == start)
			continue;
		json_count(json, NULL, (uint64_t)(fine - flat->time_steps.at));
		vec_each(coarse, &m->profiles[CODE].time_steps) {
			if (step_start(coarse->start, step) == start)
				coarse->time = fine->time;
		}
	}
	json_close(json, ']');
}

static void pack(struct maker *m, struct buf *out)
{
	const struct profile *flat = m->whole;
	scoped(page_data_release) struct page_data data = { 0 };
	scoped(buf_release) struct buf bytes = { 0 };
	struct json json = { .out = &bytes, .is_one_line = true };

	page_data_begin(&data, flat, 1);
	page_data_add_steps(&data, flat);
	page_data_add_flat(&data, &m->profiles[FLAT]);
	page_data_add_stacks(&data, &m->profiles[STACKS]);
	json_open(&json, NULL, '{');
	double unit = facts_put(flat, &json);

	facts_put_happenings(flat, &json);
	incidents_json(&m->incidents, &json);
	put_options(flat, &json);
	put_merged_keys(m->crowd_keys, &json);
	heat_samples_put(&m->heat, &data, &json);
	align_code_steps(m, &json);
	page_code_put(&m->profiles[CODE], m->symbolizer, m->settings, &data, &json);
	put_notes(m, &json);
	page_data_finish(&data, unit, &json);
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

	m.settings.context = CONTEXT;
	TRY(incidents_find(overview->query, INCIDENTS_EXPLAINED, symbolizer, &m.incidents));
	TRY(ask_flat(&m));
	advise_on_samples(m.whole, symbolizer->notes);
	advise_on_names(m.whole, symbolizer->notes);
	if (!m.profiles[FLAT].buckets.len)
		return error_failed("there are no samples to show");
	page_code_choose(m.whole, MAX_FUNCTIONS, &m.annotated);
	TRY(ask(&m, STACKS, BY_SYMBOL | BY_STACK));
	TRY(ask_code(&m));
	note_failure(symbolizer->notes,
		     heat_samples_load(m.whole, BY_CGROUP | (m.crowd_keys & BY_COMM), symbolizer,
				       &m.heat),
		     "the page has no heat map");
	for (unsigned attempt = 0; attempt < MAX_ATTEMPTS && (!attempt || packed.len > MAX_BYTES);
	     attempt++) {
		for (enum question i = FLAT; attempt && i <= STACKS; i++) {
			m.queries[i].max_buckets = MAX_BUCKETS >> attempt;
			prune_finish(&(struct pruner){ &m.profiles[i],
						       .settled = m.profiles[i].buckets.len });
		}
		if (attempt)
			m.queries[CODE].needs.keys &= ~(unsigned)BY_STACK;
		keep_annotated(&m, MAX_FUNCTIONS >> attempt);
		pack(&m, &packed);
	}
	page_write(&packed, out);
	return NULL;
}
