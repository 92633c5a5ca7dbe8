/* An annotation for programs: every sampled line, and every instruction. */
#include "pp/annotate/line_costs.h"
#include "pp/annotate/views.h"
#include "pp/format/header.h"
#include "pp/format/remarks.h"
#include "pp/profile/inlining.h"
#include "pp/profile/language.h"

static void put_count(struct json *json, const struct listing *listing, uint32_t event,
		      struct count count)
{
	json_count(json, "samples", count.samples);
	json_count(json, "weight", count.weight);
	json_real(json, "percent", listing_percent(listing, event, count));
}

static void put_callees(struct json *json, const struct listing *listing, uint32_t event,
			struct count count)
{
	json_count(json, "callee_samples", count.samples);
	json_real(json, "callee_percent_of_total", calls_percent(listing, event, count));
}

static void put_position(struct json *json, const struct profile *profile, uint32_t file,
			 uint32_t number)
{
	json_known(json, "file", profile_text(profile, file));
	json_count_if(json, "line", number, number);
}

static void put_lines(struct json *json, struct sources *sources, const struct function *function)
{
	const struct profile *profile = sources->listing->profile;
	scoped(line_costs_release) struct line_costs costs = { 0 };
	scoped(buf_release) struct buf text = { 0 };

	line_costs_add(&costs, profile, function);
	line_costs_sort(&costs);
	json_open(json, "lines", '[');
	vec_each(cost, &costs) {
		if (!line_cost_is_hot(cost))
			continue;
		text.len = 0;
		if (cost->line)
			source_put_line(
				sources_get(sources, &profile->lines.at[cost->line - 1], function),
				cost->number, &text);
		json_open(json, NULL, '{');
		put_position(json, profile, cost->file, cost->number);
		put_count(json, sources->listing, function->event, *cost->own.of);
		json_count(json, "inlined_samples", cost->inlined.of->samples);
		json_real(json, "inlined_percent",
			  listing_percent(sources->listing, function->event, *cost->inlined.of));
		put_callees(json, sources->listing, function->event, cost->calls);
		json_known(json, "text", buf_text(&text));
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void put_instructions(struct json *json, const struct listing *listing,
			     const struct function *function)
{
	json_open(json, "instructions", '[');
	vec_each(spot, &function->spots) {
		if (image_is_language(listing->profile, function->image))
			break;
		const struct line *line = profile_line(listing->profile, spot->line);

		json_open(json, NULL, '{');
		json_text(json, "address",
			  spot->address != DB_NO_ADDRESS ? show_hex(spot->address).text : NULL);
		put_count(json, listing, function->event, *spot->count.of);
		put_callees(json, listing, function->event, spot->calls);
		json_text(json, "text", spot->text);
		if (listing->settings->source)
			put_position(json, listing->profile, line ? line->file : 0,
				     line ? line->number : 0);
		json_close(json, '}');
	}
	json_close(json, ']');
}

void view_json(struct sources *sources, struct buf *out)
{
	const struct listing *listing = sources->listing;
	const struct profile *profile = listing->profile;
	struct json json = { .out = out };

	json_open(&json, NULL, '{');
	header_json(profile, &json);
	json_flag(&json, "precise", profile_events_are(profile, DB_EVENT_EXACT));
	json_open(&json, "functions", '[');
	vec_each(function, &listing->functions) {
		const struct db_image *image = &profile->tables.images.at[function->image];

		json_open(&json, NULL, '{');
		json_known(&json, "event", profile_text(profile, function->event));
		json_known(&json, "image", profile_text(profile, image->path));
		scoped(free_pointer) char *hash =
			estrndup(profile_text(profile, image->id), DB_HASH_DIGITS);

		json_known(&json, "image_id", hash);
		json_known(&json, "symbol", profile_text(profile, function->name));
		json_known(&json, "defined_in", profile_text(profile, function->defined_in));
		json_list(&json, "aliases", profile_text(profile, function->aliases));
		json_text(&json, "address", function->name ? show_hex(function->start).text : NULL);
		put_count(&json, listing, function->event, *function->count.of);
		if (listing->settings->source)
			put_lines(&json, sources, function);
		if (listing->settings->assembly)
			put_instructions(&json, listing, function);
		json_close(&json, '}');
	}
	json_close(&json, ']');
	json_close(&json, '}');
}
