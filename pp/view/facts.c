#include "pp/view/facts.h"

#include "libbase/clock.h"
#include "libbase/text/text.h"
#include "pp/causes/happenings.h"
#include "pp/format/header.h"
#include "pp/time/format.h"

#define LONGEST_ZONE (4000 * DAY) /* a clock that was far off must not take long */

/* Lists each time from which local time has another offset. */
static void put_zone(int64_t start, int64_t end, struct json *json)
{
	json_open(json, "zone", '[');
	for (int64_t time = MAX(start, end - LONGEST_ZONE) / MINUTE * MINUTE; time <= end;) {
		long offset = zone_offset(time);

		json_open(json, NULL, '[');
		json_real(json, NULL, (double)time / SECOND);
		json_real(json, NULL, (double)offset);
		json_close(json, ']');
		while (time <= end && zone_offset(duration_sum(time, DAY)) == offset)
			time = duration_sum(time, DAY);
		while (time <= end && zone_offset(time) == offset)
			time = duration_sum(time, MINUTE);
	}
	json_close(json, ']');
}

static const char *measure_of(const struct profile *profile, const struct event_total *event)
{
	return event_is_cpu(profile, event)    ? "cpu"
	       : event_is_time(profile, event) ? "time"
					       : "count";
}

static double put_events(const struct profile *profile, struct json *json)
{
	const struct event_total *first =
		profile->events.len ? profile->events.at : &(struct event_total){ 0 };
	double samples = (double)MAX(first->all.samples, 1);
	double weight = (double)MAX(first->all.weight, 1) / samples;
	scoped(free_pointer) char *unit = eformat(
		"%.12g", event_is_cpu(profile, first)	 ? (double)first->cpu_ns / SECOND / samples
			 : event_is_time(profile, first) ? weight / SECOND
							 : weight);

	json_raw(json, "unit", unit);
	json_open(json, "events", '[');
	vec_each(event, &profile->events) {
		json_open(json, NULL, '{');
		json_text(json, "name", profile_text(profile, event->name));
		json_text(json, "measure", measure_of(profile, event));
		json_close(json, '}');
	}
	json_close(json, ']');
	return weight;
}

double facts_put(const struct profile *profile, struct json *json)
{
	const struct selection *selection = &profile->query->selection;
	const struct coverage *coverage = &profile->coverage;
	scoped(page_release) struct page header = { 0 };

	header_text(profile, &header);
	json_text(json, "header", buf_text(&header.text));
	json_text(json, "database", selection->database);
	json_text(json, "frames", frames_names[selection->frames]);
	json_real(json, "since", (double)coverage->start / SECOND);
	json_real(json, "until", (double)coverage->end / SECOND);
	put_zone(coverage->start, MIN(coverage->end, INT64_MAX - 1), json);
	return put_events(profile, json);
}

void facts_put_texts(const char *name, const struct texts *texts, struct json *json)
{
	json_open(json, name, '[');
	vec_each(text, texts)
		json_text(json, NULL, *text);
	json_close(json, ']');
}

void facts_put_happenings(const struct profile *profile, struct json *json)
{
	scoped(happenings_release) struct happenings happenings = { 0 };

	happenings_find(profile, &happenings);
	happenings_json(&happenings, json);
}

bool facts_note_pruning(const struct profile *profile, struct texts *notes)
{
	unsigned keys = profile->query->needs.keys;
	uint64_t least = profile->coverage.pruned_below;
	const char *where = keys & BY_TIME ? " in a step" : "";

	if (least && (keys & BY_STACK))
		texts_add_once(
			notes,
			"In the flame graph, a stack with fewer than %s samples%s is pruned: it ends in [pruned], below the callers that have more.",
			show_count(least).text, where);
	else if (least)
		texts_add_once(
			notes,
			"In the table of symbols, a function with fewer than %s samples%s is pruned: it counts there as its image's [pruned].",
			show_count(least).text, where);
	return least;
}
