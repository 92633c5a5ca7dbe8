#include "pp/view/view.h"

#include "libbase/clock.h"
#include "libbase/gzip.h"
#include "libbase/text/text.h"
#include "pp/causes/happenings.h"
#include "pp/query/advice.h"
#include "pp/query/step.h"
#include "pp/scan/prune.h"
#include "pp/time/format.h"
#include "pp/view/coarse.h"
#include "pp/view/code.h"
#include "pp/view/facts.h"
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
	QUESTIONS
};

struct maker {
	const struct profile *overview;
	struct symbolizer *symbolizer;
	struct annotate_settings settings;
	struct query queries[QUESTIONS];
	struct profile profiles[QUESTIONS];
	struct strpool annotated; /* the raw names of the functions whose code is included */
};

static void maker_release(struct maker *m)
{
	for (enum question i = 0; i < QUESTIONS; i++)
		profile_release(&m->profiles[i]);
	strpool_release(&m->annotated);
}

static struct error *ask(struct maker *m, enum question question, unsigned keys)
{
	struct query *query = &m->queries[question];

	*query = *m->overview->query;
	query->needs = (struct needs){ .keys = HAPPENINGS_KEYS | keys };
	query->max_buckets = question == CODE ? 0 : MAX_BUCKETS;
	query->detailed = question == CODE ? &m->annotated : NULL;
	if (question == CODE)
		query->step = coarse_step(m->overview, MAX_CODE_STEPS);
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
	bool is_pruned = facts_note_pruning(&m->profiles[STACKS], &notes);

	is_pruned |= facts_note_pruning(&m->profiles[FLAT], &notes);
	texts_add(&notes, "%sCode is included for %zu function%s, near the samples.",
		  is_pruned ? "" : "No stack or function was pruned. ", m->annotated.texts.len,
		  plural(m->annotated.texts.len));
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
	} lists[] = { { "image", &s->images },	 { "app", &s->apps },
		      { "symbol", &s->symbols }, { "comm", &s->comms },
		      { "cgroup", &s->cgroups }, { "unit", &s->units },
		      { "host", &s->hosts },	 { "build-id", &s->build_ids }, { "container", &s->containers }, { "pod", &s->pods }, { "namespace", &s->namespaces }, { "title", &s->titles } };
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

/* Files each longer step of the code under the first of the page's steps in it, and lists those. */
static void align_code_steps(struct maker *m, struct json *json)
{
	const struct profile *flat = &m->profiles[FLAT];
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
	const struct profile *flat = &m->profiles[FLAT];
	scoped(page_data_release) struct page_data data = { 0 };
	scoped(buf_release) struct buf bytes = { 0 };
	struct json json = { .out = &bytes, .is_one_line = true };

	page_data_begin(&data, flat, 1);
	page_data_add_steps(&data, flat);
	page_data_add_flat(&data, flat);
	page_data_add_stacks(&data, &m->profiles[STACKS]);
	json_open(&json, NULL, '{');
	double unit = facts_put(flat, &json);

	facts_put_happenings(flat, &json);
	put_options(flat, &json);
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
	TRY(ask(&m, FLAT, BY_SYMBOL));
	advise_on_samples(&m.profiles[FLAT], symbolizer->notes);
	advise_on_names(&m.profiles[FLAT], symbolizer->notes);
	if (!m.profiles[FLAT].buckets.len)
		return error_failed("there are no samples to show");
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
	page_write(&packed, out);
	return NULL;
}
