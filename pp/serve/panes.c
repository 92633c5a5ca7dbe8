#include "pp/serve/panes.h"

#include <sys/resource.h>

#include "libbase/clock.h"
#include "libbase/gzip.h"
#include "libbase/text/text.h"
#include "pp/causes/happenings.h"
#include "pp/export/export.h"
#include "pp/incidents/find.h"
#include "pp/incidents/output.h"
#include "pp/profile/language.h"
#include "pp/query/advice.h"
#include "pp/query/scan_timeline.h"
#include "pp/query/step.h"
#include "pp/scan/prune.h"
#include "pp/serve/zoom.h"
#include "pp/view/coarse.h"
#include "pp/view/code.h"
#include "pp/view/facts.h"
#include "pp/view/heat.h"

#define MAX_STEPS 400
#define MAX_ZOOMED_STEPS 100
#define MAX_SCANNED_STACKS 400000
#define MAX_SENT_STACKS 40000
#define NICEST 19
#define CONTEXT 12 /* lines or instructions shown on each side of a sample */

/* An answer that is being written. */
struct packet {
	struct profile profiles[2];
	struct page_data data;
	struct buf bytes;
	struct json json;
};

static void packet_release(struct packet *packet)
{
	for (size_t i = 0; i < ARRAY_LEN(packet->profiles); i++)
		profile_release(&packet->profiles[i]);
	page_data_release(&packet->data);
	buf_release(&packet->bytes);
}

static struct json *packet_open(struct packet *packet)
{
	packet->json = (struct json){ .out = &packet->bytes, .is_one_line = true };
	json_open(&packet->json, NULL, '{');
	return &packet->json;
}

static void packet_finish(struct packet *packet, const struct pane_question *question,
			  struct buf *out)
{
	const struct profile *profiles = packet->profiles;
	bool has_only_base = !profiles[0].events.len && question->base && profiles[1].events.len;
	double unit = facts_put(&profiles[has_only_base], &packet->json);

	facts_put_texts("notes", question->symbolizer->notes, &packet->json);
	page_data_finish(&packet->data, unit, &packet->json);
	gzip_put(out, &packet->bytes, true);
}

/* Returns the keys with those that the question itself needs. */
static unsigned all_keys(const struct pane_question *question, unsigned keys)
{
	return keys | question->keys | zoom_keys(question->zoom, question->is_inverted);
}

static void timeline_scan_freep(struct timeline_scan **scan)
{
	timeline_scan_free(*scan);
}

static struct error *read_timeline(struct pane_question *question, struct profile *profile,
				   struct timeline_scan **out)
{
	const struct selection *selection = &question->query->selection;

	if (selection->source)
		return error_usage("a fleet keeps no timeline");
	if (selection->range.since < 0 ||
	    selection->range.until - selection->range.since > LONGEST_HEAT)
		return error_remedy(error_usage("the timeline is read for at most %s at a time",
						show_duration(LONGEST_HEAT).text),
				    "choose a shorter range");
	TRY(timeline_query_run(question->query, question->symbolizer, profile, out));
	return timeline_check_held(*out);
}

static void add_sample(void *profile, const struct timed_sample *sample)
{
	profile_add_bucket(profile,
			   (struct bucket){ sample->context, sample->location, sample->caller,
					    .count = { 1, sample->stored->weight } });
}

static struct error *run_exactly(struct pane_question *question, struct profile *out)
{
	const struct db_range *range = &question->query->selection.range;
	scoped(timeline_scan_freep) struct timeline_scan *scan = NULL;

	TRY(read_timeline(question, out, &scan));
	set_release(&out->buckets); /* they lack the callers */
	timeline_visit(scan, add_sample, out);
	if (!out->coverage.slices)
		return NULL;
	out->coverage.start = MAX(out->coverage.start, range->since);
	out->coverage.end = MIN(out->coverage.end, range->until);
	vec_each(event, &out->events)
		event->covered = MIN(event->covered, out->coverage.end - out->coverage.start);
	return NULL;
}

static struct error *expect_one_event(const struct profile *profile)
{
	return profile->events.len < 2 ? NULL
				       : error_remedy(error_usage("there are several events"),
						      "choose one with event=NAME");
}

static struct error *run(struct pane_question *question, struct needs needs, struct profile *out)
{
	struct query *query = question->query;

	query->needs = needs;
	query->needs.keys = all_keys(question, needs.keys);
	query->is_lenient = true;
	zoom_narrow(question->zoom, question->is_inverted, &query->selection);
	TRY(question->is_exact ? run_exactly(question, out)
			       : query_run(query, question->symbolizer, out));
	zoom_apply(out, question->zoom, question->is_inverted);
	return expect_one_event(out);
}

static struct error *ask(struct pane_question *question, unsigned keys, struct profile *out)
{
	return run(question, (struct needs){ .keys = keys }, out);
}

struct error *pane_about(struct pane_question *question, struct buf *out)
{
	scoped(packet_release) struct packet packet = { 0 };
	struct profile *profile = packet.profiles;
	struct json *json = packet_open(&packet);

	question->query->needs = (struct needs){ .totals_only = true };
	question->query->selection.takes_asides = true; /* the page offers off-cpu too */
	TRY(query_run(question->query, question->symbolizer, profile));
	json_flag(json, "has_timeline", heat_has_timeline(&question->query->selection));
	json_count(json, "runs", profile->last_run);
	json_flag(json, "has_daemon_history", profile->has_daemon_history);
	packet_finish(&packet, question, out);
	return NULL;
}

/* The step that gives each slice its own would keep a query from using summaries. */
static int64_t chart_step(const struct profile *overview)
{
	static const int64_t steps[] = { HOUR, 5 * MINUTE, MINUTE };
	int64_t most = (overview->coverage.end - overview->coverage.start) / MAX_STEPS;

	for (size_t i = 0; overview->query->step == MILLISECOND && i < ARRAY_LEN(steps); i++) {
		if (steps[i] <= most)
			return steps[i];
	}
	return overview->query->step;
}

static struct error *ask_chart(struct pane_question *question, struct profile *out)
{
	TRY(ask(question, HAPPENINGS_KEYS, out));
	if (!profile_has_language(out) || out->coverage.end - out->coverage.start > DAY)
		return NULL;
	/* The deploy of a script shows only in the files of its functions. */
	profile_release(out);
	*out = (struct profile){ 0 };
	question->query->max_buckets = MAX_SCANNED_STACKS;
	return ask(question, HAPPENINGS_KEYS | BY_SYMBOL, out);
}

static struct error *ask_zoomed_chart(struct pane_question *question,
				      const struct profile *overview, struct profile *out)
{
	if (all_keys(question, 0) & BY_SYMBOL) {
		question->query->step = coarse_step(overview, MAX_ZOOMED_STEPS);
		question->query->max_buckets =
			all_keys(question, 0) & BY_STACK ? MAX_SCANNED_STACKS : 0;
	}
	TRY(ask(question, BY_TIME | BY_APP | BY_CGROUP, out));
	if (out->coverage.pruned_below)
		texts_add(
			question->symbolizer->notes,
			"The chart leaves out the zoomed frame in a step where it has fewer than %s samples.",
			show_count(out->coverage.pruned_below).text);
	return NULL;
}

struct error *pane_chart(struct pane_question *question, struct buf *out)
{
	scoped(packet_release) struct packet packet = { 0 };
	struct profile *chart = &packet.profiles[0];
	struct profile *overview = &packet.profiles[1];
	struct json *json = packet_open(&packet);

	TRY(overview_load(question->query, MAX_STEPS, question->symbolizer, overview));
	question->query->step = chart_step(overview);
	TRY(question->zoom ? ask_zoomed_chart(question, overview, chart)
			   : ask_chart(question, chart));
	if (!question->zoom)
		facts_put_happenings(chart, json);
	page_data_begin(&packet.data, NULL, 0);
	page_data_add_steps(&packet.data, chart);
	page_data_add_totals(&packet.data, chart);
	packet_finish(&packet, question, out);
	return NULL;
}

struct error *pane_incidents(struct pane_question *question, struct buf *out)
{
	scoped(packet_release) struct packet packet = { 0 };
	scoped(incidents_release) struct incidents incidents = { 0 };

	setpriority(PRIO_PROCESS, 0, NICEST);
	TRY(incidents_find(question->query, INCIDENTS_EXPLAINED, question->symbolizer, &incidents));
	incidents_json(&incidents, packet_open(&packet));
	page_data_finish(&packet.data, 1, &packet.json);
	gzip_put(out, &packet.bytes, true);
	return NULL;
}

struct heat {
	struct zoom zoom;
	struct heat_grid grid;
	uint64_t *cells;
};

static void add_heat(void *context, const struct timed_sample *sample)
{
	struct heat *heat = context;
	struct bucket bucket = heat_bucket(heat->grid, sample);

	heat->cells[bucket.time_step] += zoom_admits(&heat->zoom, &bucket);
}

struct error *pane_heat(struct pane_question *question, struct buf *out)
{
	scoped(packet_release) struct packet packet = { 0 };
	scoped(timeline_scan_freep) struct timeline_scan *scan = NULL;
	struct json *json = packet_open(&packet);

	question->query->needs = (struct needs){ .keys = all_keys(question, 0) };
	TRY(read_timeline(question, packet.profiles, &scan));
	struct heat_grid grid = heat_grid_over(question->query->selection.range);
	struct heat heat = { zoom_for(packet.profiles, question->zoom, question->is_inverted), grid,
			     ecalloc(grid.cells, sizeof(*heat.cells)) };

	timeline_visit(scan, add_heat, &heat);
	heat_open_json(grid, json);
	json_open(json, "cells", '[');
	for (size_t i = 0; i < grid.cells; i++)
		json_count(json, NULL, heat.cells[i]);
	json_close(json, ']');
	json_close(json, '}');
	zoom_release(&heat.zoom);
	free(heat.cells);
	packet_finish(&packet, question, out);
	return NULL;
}

static struct error *ask_side(struct pane_question *side, unsigned keys, struct profile *out)
{
	bool has_stacks = all_keys(side, keys) & BY_STACK;

	side->query->max_buckets = has_stacks ? MAX_SCANNED_STACKS : 0;
	TRY(ask(side, keys, out));
	if (keys & BY_STACK) {
		side->query->max_buckets = MAX_SENT_STACKS;
		prune_finish(&(struct pruner){ out, .settled = out->buckets.len });
	}
	return NULL;
}

static struct error *write_sides(struct pane_question *question, unsigned keys,
				 void (*add)(struct page_data *, const struct profile *),
				 struct buf *out)
{
	scoped(packet_release) struct packet packet = { 0 };
	struct texts *notes = question->symbolizer->notes;
	size_t count = question->base ? 2 : 1;

	TRY(ask_side(question, keys, &packet.profiles[0]));
	if (question->base)
		TRY(ask_side(question->base, keys, &packet.profiles[1]));
	page_data_begin(&packet.data, packet.profiles, count);
	for (const struct profile *side = packet.profiles; side < packet.profiles + count; side++) {
		page_data_add_steps(&packet.data, side);
		add(&packet.data, side);
		facts_note_pruning(side, notes);
	}
	if (keys == BY_SYMBOL && profile_samples(packet.profiles)) {
		advise_on_samples(packet.profiles, notes);
		advise_on_names(packet.profiles, notes);
	}
	packet_open(&packet);
	packet_finish(&packet, question, out);
	return NULL;
}

struct error *pane_table(struct pane_question *question, struct buf *out)
{
	return write_sides(question, question->keys ?: BY_SYMBOL, page_data_add_flat, out);
}

struct error *pane_stacks(struct pane_question *question, struct buf *out)
{
	return write_sides(question, ZOOM_KEYS, page_data_add_stacks, out);
}

struct error *pane_opening(struct pane_question *question, struct buf *out)
{
	scoped(profile_release) struct profile totals = { 0 };

	question->query->needs = (struct needs){ .totals_only = true };
	TRY(query_run(question->query, question->symbolizer, &totals));
	return totals.events.len == 1 ? pane_stacks(question, out) : pane_about(question, out);
}

/* Returns, for each location, whether it is in the question's function. The caller frees it. */
static bool *find_function(const struct pane_question *question, const struct profile *profile)
{
	bool *found = ecalloc(profile->locations.len, sizeof(*found));

	for (size_t i = 0; i < profile->locations.len; i++) {
		const struct location *at = &profile->locations.at[i];

		if (!at->name || !streq(profile_text(profile, at->name), question->function))
			continue;
		scoped(free_pointer) char *script =
			page_script_of(profile, at->image, at->defined_in);

		found[i] = !question->in ||
			   streq(question->in,
				 *script ? script : path_base(image_path(profile, at->image)));
	}
	return found;
}

/* Limits the addresses that the query keeps to the function's, which spares memory for callers. */
static struct error *narrow_addresses(struct pane_question *question, struct strpool *names)
{
	scoped(profile_release) struct profile stacks = { 0 };
	struct query *query = question->query;

	query->max_buckets = MAX_SCANNED_STACKS; /* only the locations matter */
	TRY(ask(question, BY_SYMBOL | BY_STACK, &stacks));
	scoped(free_pointer) bool *found = find_function(question, &stacks);

	query->max_buckets = 0;
	query->detailed = query->splits_unnamed ? NULL : names;
	for (size_t i = 0; i < stacks.locations.len; i++) {
		if (found[i])
			strpool_add(names, profile_text(&stacks, stacks.locations.at[i].raw_name));
	}
	return NULL;
}

/* Keeps the buckets in the function. With callees, a bucket below it moves to its innermost call.
 */
static void keep_function(const struct pane_question *question, struct profile *profile)
{
	scoped(free_pointer) bool *found = find_function(question, profile);
	size_t kept = 0;

	vec_each(bucket, &profile->buckets) {
		for (uint32_t at = question->with_callees ? bucket->caller : 0;
		     at && !found[bucket->location]; at = profile->calls.at[at - 1].caller)
			bucket->location = profile->calls.at[at - 1].location;
		bucket->caller = 0;
		if (found[bucket->location])
			profile->buckets.at[kept++] = *bucket;
	}
	profile->buckets.len = kept;
}

struct error *pane_code(struct pane_question *question, struct buf *out)
{
	scoped(packet_release) struct packet packet = { 0 };
	scoped(strpool_release) struct strpool names = { 0 };
	struct annotate_settings settings = *question->sources;
	struct profile *code = &packet.profiles[0];

	if (!question->function)
		return error_remedy(error_usage("no function is named"), "add function=NAME");
	if (question->with_callees)
		TRY(narrow_addresses(question, &names));
	else
		texts_add(&question->query->selection.symbols, "%s", question->function);
	TRY(ask(question, BY_ADDRESS | (question->with_callees ? BY_STACK : 0), code));
	keep_function(question, code);
	settings.context = CONTEXT;
	page_data_begin(&packet.data, NULL, 0);
	page_data_add_steps(&packet.data, code);
	page_code_put(code, question->symbolizer, settings, &packet.data, packet_open(&packet));
	packet_finish(&packet, question, out);
	question->query->detailed = NULL;
	return NULL;
}

struct error *pane_pprof(struct pane_question *question, struct buf *out)
{
	scoped(profile_release) struct profile profile = { 0 };
	const struct stack_choice choice = { 0 };
	struct needs needs = stacks_needs(&choice);

	needs.keys |= PPROF_KEYS;
	needs.inlining = INLINING_LISTED;
	TRY(run(question, needs, &profile));
	return pprof_write(&profile, &choice, out);
}
